#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/linear_algebra.hpp"
#include "learnware/reuse/opinions.hpp"

namespace hetra::learnware {

/// A ridge regression that corrects the weighted mean, from each model's output alone and times its share.
/// The penalty is the one with the least leave-one-out error, so with nothing to learn the mean remains.
class Stack {
 public:
  Stack(const Opinions& labelled, std::span<const double> truths);

  [[nodiscard]] double predict(const Opinions& opinions, Index row) const;
  /// For each labelled row, from the others.
  [[nodiscard]] const std::vector<double>& held_out() const { return held_out_; }

 private:
  [[nodiscard]] Eigen::RowVectorXd features(const Opinions& opinions, Index row) const;
  [[nodiscard]] double corrected(const Opinions& opinions, Index row,
                                 const Eigen::RowVectorXd& correction) const;

  Index outputs_;
  std::map<std::pair<Index, Index>, Index> place_of_;  ///< of a match's class among the features
  std::vector<bool> is_label_;    ///< if the user's labels are all new, only they may be predicted
  double centre_ = 0, unit_ = 1;  ///< of a regression's outputs
  Eigen::RowVectorXd feature_means_, intercept_;
  Dense coefficients_;
  std::vector<double> held_out_;
};

}  // namespace hetra::learnware
