#include "learnware/reuse/correction_features.hpp"

#include <array>

#include "core/operations.hpp"
#include "learnware/columns.hpp"
#include "learnware/fourier_features.hpp"

namespace hetra::learnware {
namespace {

// A standardised value is clipped here, so that a line is not followed far beyond the labelled rows.
constexpr double kFarthestInput = 6;
// The smooth part's kernel is exp(-1.5 |x - y|^2 / mean |x|^2).
constexpr double kSmoothness = 1.5;
// Its random features are right to about 1 / sqrt(2 frequencies).
constexpr Index kFrequencies = 512;

}  // namespace

void CorrectionFeatures::learn_inputs(TableView labelled, TableView sample, Predictor& predictor) {
  Matrix rows = align_columns(sample, predictor.columns);
  const Matrix known = align_columns(labelled, predictor.columns);
  for (Index i = 0; i < known.rows(); ++i) rows.append_row(known.row(i));
  auto [mean, deviation] = column_moments(filled_with_means({predictor.columns, rows}));
  const auto category = match_categories(predictor.columns, predictor.categories);
  double squares = 1e-12;
  for (std::size_t j = 0; j < deviation.size(); ++j) {
    squares += category[j] >= 0 ? deviation[j] * deviation[j] : static_cast<double>(deviation[j] > 0);
    if (category[j] >= 0 || deviation[j] == 0) deviation[j] = 1;
  }
  Matrix& scaling = predictor.parameters["input_scaling"] = Matrix(0, rows.columns());
  scaling.append_row(mean);
  scaling.append_row(deviation);
  (predictor.parameters["gamma"] = Matrix(1, 1))(0, 0) = kSmoothness / squares;
  predictor.parameters["frequencies"] = draw_frequencies(predictor.columns, kFrequencies, 0);
}

Dense CorrectionFeatures::linked(Dense answers) const {
  if (!is_logarithmic()) return answers;
  answers.rowwise() += as_dense(parameter(predictor_, "class_floors", 1, answers.cols())).row(0);
  answers = answers.array().max(1e-300).log();
  return answers.colwise() - answers.rowwise().mean();
}

std::vector<Dense> CorrectionFeatures::of(TableView rows) const {
  job_.pulse();
  const Matrix line = inputs(rows);
  job_.pulse();
  const double gamma = parameter(predictor_, "gamma", 1, 1)(0, 0);
  // Predictors that were stored in version 1 have labelled rows as the kernel's centres.
  const Matrix smooth =
      predictor_.parameters.contains("centres")
          ? kernel_matrix(job_.backend(), line, parameter(predictor_, "centres", -1, width_), gamma)
          : fourier_features(job_, line, parameter(predictor_, "frequencies", width_, kFrequencies), gamma);
  job_.pulse();
  std::array<std::vector<Index>, 2> kinds;
  const auto category = match_categories(predictor_.columns, predictor_.categories);
  for (Index j = 0; j < width_; ++j) kinds[category[j] < 0 ? 0 : 1].push_back(j);
  return {as_dense(line)(Eigen::all, kinds[0]), as_dense(line)(Eigen::all, kinds[1]), as_dense(smooth)};
}

std::vector<Dense> CorrectionFeatures::of(const Consulted& consulted, const Dense& blend) const {
  const auto& model_outputs = consulted.model_outputs.of;
  const Index outputs = blend.cols();
  const Matrix& scales = parameter(predictor_, "model_scales", 1, std::ssize(model_outputs));
  Dense departures(blend.rows(), scales.columns() * outputs);
  for (Index m = 0; m < scales.columns(); ++m)
    departures.middleCols(m * outputs, outputs) =
        scales(0, m) * (linked(model_outputs[m].scores(outputs)) - blend);
  auto features = of(consulted.rows);
  features.insert(features.begin(),
                  {departures, Dense::Ones(blend.rows(), 1),
                   blend.rowwise() - as_dense(parameter(predictor_, "blend_mean", 1, outputs)).row(0)});
  return features;
}

// A blank counts as its column's mean.
Matrix CorrectionFeatures::inputs(TableView rows) const {
  const Matrix& scaling = parameter(predictor_, "input_scaling", 2, width_);
  Matrix scaled = standardise(align_columns(rows, predictor_.columns), scaling.row(0), scaling.row(1));
  auto values = as_dense(scaled).array();
  values = values.isNaN().select(0, values.max(-kFarthestInput).min(kFarthestInput));
  return scaled;
}

}  // namespace hetra::learnware
