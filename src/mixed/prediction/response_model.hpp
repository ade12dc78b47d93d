// A fitted model's distribution of the response, given a row's linear predictor.
#pragma once

#include "hetra/prediction.hpp"
#include "shared/outcomes.hpp"
#include "support/random.hpp"

namespace hetra::diffs {

/// The model must outlive it. Means and bounds are as in `Prediction`.
class ResponseModel {
 public:
  explicit ResponseModel(const Model& model);

  /// A Gaussian row's prior takes in its dispersion.
  [[nodiscard]] backend::Outcome outcome(const RowDetails& details, double y = 0) const;

  // The rest is for the families without noise.
  /// A response on the scale of the means.
  [[nodiscard]] double score(double y) const;
  /// The mean and the variance.
  [[nodiscard]] std::pair<double, double> moments(const backend::Outcome& row, double predictor) const;
  /// Of an ordinal response's categories; otherwise empty.
  [[nodiscard]] std::vector<double> probabilities(double predictor) const;
  /// The quantile at the normal deviate z, where the predictor is normal.
  [[nodiscard]] double bound(const backend::Outcome& row, double predictor, double variance, double z) const;
  /// As in `Observations`.
  [[nodiscard]] double draw(const backend::Outcome& row, double predictor, Random& random) const;

 private:
  [[nodiscard]] double chance_of_extra_zero(const backend::Outcome& row) const;
  /// Without the extra zeros.
  [[nodiscard]] double chance_of(backend::Outcome row, double y, double predictor) const;
  /// As a family's entry has it.
  [[nodiscard]] double shape(const backend::Outcome& row, double mean) const;
  [[nodiscard]] double draw_plain(const backend::Outcome& row, double predictor, Random& random) const;
  [[nodiscard]] double category_bound(double predictor, double variance, double level) const;

  Distribution family_;
  const FamilyTraits& traits_;
  const Nuisance& nuisance_;
  std::vector<double> scores_;
};

}  // namespace hetra::diffs
