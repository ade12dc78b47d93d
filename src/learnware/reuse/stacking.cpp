#include "learnware/reuse/stacking.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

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

}  // namespace

RowVectorXd Stack::features(const Opinions& opinions, Index row) const {
  const Index matches = std::ssize(opinions.of);
  RowVectorXd values = RowVectorXd::Zero(2 * std::ssize(place_of_) + matches + outputs_);
  const auto add = [&](Index match, Index output, double value) {
    const auto found = place_of_.find({match, output});
    if (found == place_of_.end()) return;
    values[2 * found->second] = value;
    values[2 * found->second + 1] = opinions.shares(row, match) * value;
    values[values.size() - outputs_ + output] += opinions.shares(row, match) * value;
  };
  for (Index m = 0; m < matches; ++m) {
    const Opinion& opinion = opinions.of[m];
    values[2 * std::ssize(place_of_) + m] = opinions.shares(row, m);
    if (opinions.classes == 0) add(m, 0, (opinion.outcomes[row] - centre_) / unit_);
    for (Index c = 0; c < std::ssize(opinion.classes); ++c)
      add(m, opinion.classes[c], opinion.probabilities(row, c));
  }
  return values;
}

double Stack::corrected(const Opinions& opinions, Index row, const RowVectorXd& correction) const {
  std::vector<double> scores = opinions.mean(row);
  for (Index c = 0; c < outputs_; ++c) scores[c] += correction[c];
  if (opinions.classes == 0) return scores[0];
  for (Index c = 0; !is_label_.empty() && c < std::ssize(scores); ++c) {
    if (c >= outputs_ || !is_label_[c]) scores[c] = -std::numeric_limits<double>::infinity();
  }
  return largest_of(scores);
}

Stack::Stack(const Opinions& labelled, std::span<const double> truths)
    : outputs_(std::max<Index>(labelled.classes, 1)) {
  const Index count = labelled.rows();
  Dense misses(count, outputs_);
  for (Index i = 0; i < count; ++i) misses.row(i) = -as_vector(labelled.mean(i));
  if (labelled.classes == 0) {
    centre_ = -misses.mean();
    const double deviation = std::sqrt((misses.array() + centre_).square().mean());
    if (deviation > 1e-12 * std::abs(centre_)) unit_ = deviation;
    misses += as_vector(truths);
  } else {
    is_label_.resize(outputs_);
    for (Index i = 0; i < count; ++i) {
      misses(i, static_cast<Index>(truths[i])) += 1;
      is_label_[static_cast<Index>(truths[i])] = true;
    }
  }
  for (Index m = 0; m < std::ssize(labelled.of); ++m) {
    if (labelled.classes == 0) place_of_.try_emplace({m, 0}, m);
    for (const Index c : labelled.of[m].classes) {
      place_of_.try_emplace({m, c}, std::ssize(place_of_));
      if (!is_label_.empty() && is_label_[c]) is_label_.clear();
    }
  }

  Dense design(count, features(labelled, 0).size());
  for (Index i = 0; i < count; ++i) design.row(i) = features(labelled, i);
  feature_means_ = design.colwise().mean();
  design.rowwise() -= feature_means_;
  intercept_ = misses.colwise().mean();
  const Dense targets = misses.rowwise() - intercept_;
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
  coefficients_ = product(design.transpose(), product(axes.vectors, best_inverse.asDiagonal() * projected));
  for (Index i = 0; i < count; ++i)
    held_out_.push_back(corrected(labelled, i, misses.row(i) - errors.row(i)));
}

double Stack::predict(const Opinions& opinions, Index row) const {
  return corrected(opinions, row, intercept_ + (features(opinions, row) - feature_means_) * coefficients_);
}

}  // namespace hetra::learnware
