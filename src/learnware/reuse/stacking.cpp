#include "learnware/reuse/stacking.hpp"

#include <algorithm>
#include <cmath>

#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {
namespace {

using Eigen::RowVectorXd;
using Eigen::VectorXd;

/// The eigenvalues of F F' that are not zero, with their vectors, from the smaller Gram matrix.
Spectrum row_spectrum(const Dense& features) {
  const bool is_tall = features.rows() > features.cols();
  const Dense transposed = features.transpose();
  Spectrum all = spectrum(is_tall ? product(transposed, features) : product(features, transposed));
  const Index rank = (all.values.array() > 1e-10 * std::max(1.0, all.values.maxCoeff())).count();
  Spectrum kept{all.values.tail(rank), all.vectors.rightCols(rank)};
  if (is_tall)
    kept.vectors = product(features, kept.vectors) * kept.values.cwiseSqrt().cwiseInverse().asDiagonal();
  return kept;
}

/// Each model's outputs, alone and times its share, then the shares, and then the weighted mean. `layout` is
/// matches x outputs, with 1 where the model has that output. `scaling` has a regression's centre and unit.
Dense stack_features(const ModelOutputs& model_outputs, const Matrix& layout, const Matrix& scaling) {
  const Index outputs = layout.columns();
  const Index own = (as_dense(layout).array() != 0).count();
  Dense features = Dense::Zero(model_outputs.rows(), 2 * own + layout.rows() + outputs);
  Index next = 0;
  for (Index m = 0; m < layout.rows(); ++m) {
    const ModelOutput& model_output = model_outputs.of[m];
    const auto shares = as_dense(model_outputs.shares).col(m);
    features.col(2 * own + m) = shares;
    for (Index output = 0; output < outputs; ++output) {
      if (layout(m, output) == 0) continue;
      const Index c = std::ranges::find(model_output.classes, output) - model_output.classes.begin();
      if (model_outputs.classes == 0)
        features.col(next) = (as_vector(model_output.outcomes).array() - scaling(0, 0)) / scaling(0, 1);
      if (c < std::ssize(model_output.classes))
        features.col(next) = as_dense(model_output.probabilities).col(c);
      features.col(next + 1) = shares.cwiseProduct(features.col(next));
      features.col(features.cols() - outputs + output) += features.col(next + 1);
      next += 2;
    }
  }
  return features;
}

/// Of centred targets on a centred design.
Dense ridge_coefficients(const Dense& design, const Dense& targets) {
  const Index count = design.rows();
  const Spectrum axes = row_spectrum(design);
  const Dense projected = product(axes.vectors.transpose(), targets);

  // With the hat matrix H = 11'/n + U diag(s / (s + penalty)) U', a row's error when it is left out is its
  // residual over 1 - H_ii.
  Dense errors;
  VectorXd best_inverse;
  for (int power = 6; power >= -6; --power) {
    const VectorXd inverse = (axes.values.array() + std::pow(10.0, power / 2.0)).inverse();
    const VectorXd kept = axes.values.cwiseProduct(inverse);
    const VectorXd free = 1 - 1 / static_cast<double>(count) - (axes.vectors.cwiseAbs2() * kept).array();
    const Dense left_out =
        free.cwiseInverse().asDiagonal() * (targets - product(axes.vectors, kept.asDiagonal() * projected));
    if (errors.size() > 0 && left_out.squaredNorm() >= errors.squaredNorm()) continue;
    errors = left_out;
    best_inverse = inverse;
  }
  return product(design.transpose(), product(axes.vectors, best_inverse.asDiagonal() * projected));
}

}  // namespace

void learn_stack(const ModelOutputs& labelled, std::span<const double> truths, std::span<const Index> rows,
                 Predictor& predictor) {
  const Index outputs = std::max<Index>(labelled.classes, 1);
  Dense misses(rows.size(), outputs);
  for (Index k = 0; k < misses.rows(); ++k) misses.row(k) = -as_vector(labelled.mean(rows[k]));
  Matrix& scaling = predictor.parameters["stack_scaling"] = Matrix(1, 2);
  scaling(0, 0) = -misses.mean();
  const double deviation = std::sqrt((misses.array() + scaling(0, 0)).square().mean());
  scaling(0, 1) = deviation > 1e-12 * std::abs(scaling(0, 0)) ? deviation : 1;

  // If the user's labels are all new, only they may be predicted.
  RowVectorXd allowed = RowVectorXd::Constant(outputs, labelled.classes == 0 ? 1 : 0);
  for (Index k = 0; k < misses.rows(); ++k) {
    const Index output = labelled.classes == 0 ? 0 : static_cast<Index>(truths[rows[k]]);
    misses(k, output) += labelled.classes == 0 ? truths[rows[k]] : 1;
    allowed[output] = 1;
  }
  Matrix& layout = predictor.parameters["stack_layout"] = Matrix(std::ssize(labelled.of), outputs);
  for (Index m = 0; m < layout.rows(); ++m) {
    if (labelled.classes == 0) layout(m, 0) = 1;
    for (const Index c : labelled.of[m].classes) layout(m, c) = 1;
  }
  if (allowed.dot(as_dense(layout).colwise().sum()) > 0) allowed.setOnes();

  const Dense design =
      stack_features(labelled, layout, scaling)(std::vector(rows.begin(), rows.end()), Eigen::all);
  const RowVectorXd means = design.colwise().mean();
  const RowVectorXd intercept = misses.colwise().mean();
  const Dense coefficients = ridge_coefficients(design.rowwise() - means, misses.rowwise() - intercept);
  predictor.parameters["stack_coefficients"] = to_matrix(coefficients);
  predictor.parameters["stack_intercept"] = to_matrix(intercept - product(means, coefficients));
  predictor.parameters["allowed_classes"] = to_matrix(allowed);
}

Matrix stacked_scores(const ModelOutputs& model_outputs, const Predictor& predictor) {
  const Index outputs =
      std::max<Index>(predictor.classes.empty() ? model_outputs.classes : std::ssize(predictor.classes), 1);
  const Dense features = stack_features(
      model_outputs, parameter(predictor, "stack_layout", std::ssize(model_outputs.of), outputs),
      parameter(predictor, "stack_scaling", 1, 2));
  Dense scores =
      product(features, as_dense(parameter(predictor, "stack_coefficients", features.cols(), outputs)));
  scores.rowwise() += as_dense(parameter(predictor, "stack_intercept", 1, outputs)).row(0);
  scores += model_outputs.means(outputs);
  return only_allowed_classes(scores, predictor);
}

}  // namespace hetra::learnware
