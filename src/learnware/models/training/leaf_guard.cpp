#include "learnware/models/training/leaf_guard.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "support/membership.hpp"
#include "support/random.hpp"

namespace hetra::io {
namespace {

// What a leaf gives away hardly depends on the table's length, so the trials take a sample.
constexpr Index kTrialRows = 4000;
constexpr Index kTrialTrees = 50;
constexpr Index kFolds = 4;

struct Rows {
  Matrix rows;
  std::vector<double> targets;
};

/// The members and the others. Rows go to the folds in turn by their targets, so that each has its share of
/// each class.
std::array<Rows, 2> split(const Matrix& rows, std::span<const double> targets, std::uint64_t seed,
                          Index fold) {
  std::vector<Index> order(targets.size());
  std::iota(order.begin(), order.end(), 0);
  Random random = random_stream(seed, 0);
  shuffle_items(order, random);
  order.resize(std::min(rows.rows(), kTrialRows));
  std::ranges::stable_sort(order, {}, [&](Index row) { return targets[row]; });
  std::array sides{Rows{Matrix(0, rows.columns())}, Rows{Matrix(0, rows.columns())}};
  for (Index k = 0; k < std::ssize(order); ++k) {
    Rows& side = sides.at(k % kFolds == fold ? 1 : 0);
    side.rows.append_row(rows.row(order[k]));
    side.targets.push_back(targets[order[k]]);
  }
  return sides;
}

/// Of the rows with this target, or of all if it is NaN.
std::vector<double> errors_of(const learnware::Answers& answers, std::span<const double> targets,
                              double only) {
  std::vector<double> errors;
  for (Index i = 0; i < std::ssize(targets); ++i) {
    if (!std::isnan(only) && targets[i] != only) continue;
    errors.push_back(answers.classes.empty() ? std::abs(answers.values[i] - targets[i])
                                             : -answers.probabilities(i, static_cast<Index>(targets[i])));
  }
  return errors;
}

float roundest_between(float low, float high) {
  const double middle = std::midpoint<double>(low, high);
  double unit = std::pow(10, std::ceil(std::log10(static_cast<double>(high) - low)));
  for (int digits = 0; digits < 3; ++digits, unit /= 10) {
    const auto rounded = static_cast<float>(unit * std::round(middle / unit));
    if (rounded > low && rounded < high) return rounded;
  }
  return high;  // single precision has nothing between them
}

}  // namespace

learnware::Guard choose_leaves(const Matrix& rows, std::span<const double> targets, bool classifies,
                               const ForestOptions& options, const GrowTrial& grow) {
  learnware::Guard guard{.membership = 0.5, .leaf_rows = kCrowd};
  if (rows.rows() < kFolds) return guard;
  std::vector<double> tests{NAN};
  for (const auto& members : classifies ? rare_classes(targets) : std::vector<std::vector<Index>>())
    tests.push_back(targets[members[0]]);
  std::vector<std::array<Rows, 2>> folds;
  folds.reserve(kFolds);
  for (Index fold = 0; fold < kFolds; ++fold) folds.push_back(split(rows, targets, options.seed, fold));
  const Context context({.device = Device::Cpu, .threads = 1});
  // A forest that cannot split gives all rows one answer, so this ends.
  for (;; guard.leaf_rows *= 2) {
    std::vector<double> scores(tests.size());
    for (const auto& [members, others] : folds) {
      // With leaves in proportion, the trial can split wherever the forest can.
      const Index leaf_rows = guard.leaf_rows * (kFolds - 1) / kFolds;
      const learnware::Forest trial(
          grow(members.rows, members.targets, std::min(options.trees, kTrialTrees), leaf_rows));
      const auto inside = trial.predict(context, members.rows);
      const auto outside = trial.predict(context, others.rows);
      for (std::size_t t = 0; t < tests.size(); ++t) {
        scores[t] += membership_auc(errors_of(inside, members.targets, tests[t]),
                                    errors_of(outside, others.targets, tests[t])) /
                     kFolds;
      }
    }
    guard.membership = std::ranges::max(scores);
    if (guard.membership <= with_margin(options.most_membership) || guard.leaf_rows > rows.rows())
      return guard;
  }
}

void move_thresholds_off_values(const Context& context, const Matrix& rows,
                                learnware::ForestParameters& forest) {
  std::vector<std::vector<float>> sorted(rows.columns(), std::vector<float>(rows.rows()));
  for (Index j = 0; j < rows.columns(); ++j) {
    for (Index i = 0; i < rows.rows(); ++i) sorted[j][i] = static_cast<float>(rows(i, j));
    std::ranges::sort(sorted[j]);
    context.pulse("training");
  }
  for (auto& tree : forest.trees) {
    for (auto& node : tree.nodes) {
      if (node.input < 0) continue;
      const auto& values = sorted[node.input];
      const auto above = std::ranges::lower_bound(values, node.value);
      if (above != values.begin() && above != values.end()) node.value = roundest_between(above[-1], *above);
    }
  }
}

}  // namespace hetra::io
