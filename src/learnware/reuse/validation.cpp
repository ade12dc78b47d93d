#include "learnware/reuse/validation.hpp"

#include "support/membership.hpp"

namespace hetra::learnware {
namespace {

// One row that was called impossible would otherwise make the log loss infinite.
constexpr double kLeastProbability = 1e-6;
constexpr double kFloorShare = 1e-3;

}  // namespace

double error_of(const Dense& scores, std::span<const double> truths, Index classes) {
  if (classes == 0)
    return (scores.col(0) - as_vector(truths)).squaredNorm() / static_cast<double>(truths.size());
  double wrong = 0;
  for (Index i = 0; i < scores.rows(); ++i) {
    Index best = 0;
    scores.row(i).maxCoeff(&best);
    wrong += static_cast<double>(static_cast<double>(best) != truths[i]);
  }
  return wrong / static_cast<double>(truths.size());
}

std::optional<ClassScores> class_scores_of(const Dense& scores, std::span<const double> truths,
                                           Index classes) {
  if (classes == 0) return std::nullopt;
  ClassScores found;
  for (Index i = 0; i < scores.rows(); ++i)
    found.log_loss -= std::log(std::max(scores(i, static_cast<Index>(truths[i])), kLeastProbability));
  found.log_loss /= static_cast<double>(truths.size());
  std::vector<double> areas;
  for (Index c = 0; c < scores.cols(); ++c) {
    std::vector<double> own;
    std::vector<double> others;
    for (Index i = 0; i < scores.rows(); ++i)
      (truths[i] == static_cast<double>(c) ? own : others).push_back(scores(i, c));
    if (!own.empty() && !others.empty()) areas.push_back(membership_auc(others, own));
  }
  if (!areas.empty()) found.auc = as_vector(areas).mean();
  return found;
}

double log_likelihood(const Dense& scores, std::span<const double> truths, Index classes) {
  if (classes == 0) {
    const Eigen::ArrayXd errors = scores.col(0) - as_vector(truths);
    return -static_cast<double>(errors.size() - 1) / 2 *
           std::log(std::max((errors - errors.mean()).square().sum(), 1e-300));
  }
  const Eigen::RowVectorXd floors = probability_floors(scores.colwise().mean());
  double total = 0;
  for (Index i = 0; i < scores.rows(); ++i) {
    const auto label = static_cast<Index>(truths[i]);
    total += std::log(scores(i, label) + floors[label]);
  }
  return total;
}

Eigen::RowVectorXd probability_floors(const Eigen::RowVectorXd& mean_probabilities) {
  return kFloorShare * mean_probabilities.cwiseMax(kLeastProbability);
}

}  // namespace hetra::learnware
