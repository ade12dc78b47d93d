#include <algorithm>
#include <cmath>
#include <numeric>

#include "learnware/models/readers/formats.hpp"
#include "learnware/models/training/leaf_guard.hpp"
#include "plugins/trainers.hpp"
#include "support/classes.hpp"

namespace hetra::io {
namespace {

using learnware::ForestParameters;
using Trees = std::vector<ForestParameters::Tree>;

/// Grows forests on one table.
class Grower {
 public:
  explicit Grower(const modules::ForestProblem& problem) : grow_(modules::xgboost()(problem)) {}

  [[nodiscard]] Trees grow(const std::vector<float>& targets) const {
    return read_xgboost_trees(grow_(targets));
  }

 private:
  modules::GrowForest grow_;
};

/// Adds a forest for one output. XGBoost does not split on small gains, so the targets are standardised.
void add_output(const Grower& grower, std::span<const double> targets, ForestParameters& forest) {
  const auto count = static_cast<double>(targets.size());
  const double mean = std::accumulate(targets.begin(), targets.end(), 0.0) / count;
  double variance = 0;
  for (const double target : targets) variance += (target - mean) * (target - mean) / count;
  const double unit = variance > 0 ? std::sqrt(variance) : 1;
  std::vector<float> standardised;
  for (const double target : targets) standardised.push_back(static_cast<float>((target - mean) / unit));
  for (auto& tree : grower.grow(standardised)) {
    tree.output = std::ssize(forest.biases);
    for (auto& node : tree.nodes) {
      if (node.input < 0) node.value = static_cast<float>(unit * node.value);
    }
    forest.trees.push_back(std::move(tree));
  }
  forest.biases.push_back(mean);
}

/// The targets are values or, with classes, places among those.
learnware::Forest train(const Context& context, TableView inputs, std::span<const double> targets,
                        const std::vector<std::string>& classes, const ForestOptions& options) {
  options.validate();
  if (std::ssize(targets) != inputs.values.rows) throw InvalidArgument("each row needs one target");
  // Breiman's splits try the square root of the inputs for classes, and a third for a regression.
  const auto width = static_cast<double>(inputs.values.columns);
  const double share = classes.empty() ? std::max(1.0 / 3, 3 / width) : 1 / std::sqrt(width);
  const auto grow = [&](MatrixView rows, std::span<const double> own, Index trees, Index leaf_rows) {
    const Grower grower({rows, trees, std::min(share, 1.0), static_cast<int>(leaf_rows), options.seed,
                         [&] { context.pulse("training"); }});
    ForestParameters forest{{inputs.columns.begin(), inputs.columns.end()}, classes};
    if (classes.empty()) add_output(grower, own, forest);
    for (std::size_t c = 0; c < classes.size(); ++c) {
      std::vector<double> indicator(own.begin(), own.end());
      for (double& place : indicator) place = static_cast<double>(place == static_cast<double>(c));
      add_output(grower, indicator, forest);
    }
    return forest;
  };
  const Matrix rows = filled_with_means(inputs);
  if (options.most_membership == 1)
    return learnware::Forest(grow(rows, targets, options.trees, classes.empty() ? 3 : 1));
  const learnware::Guard guard = choose_leaves(rows, targets, !classes.empty(), options, grow);
  ForestParameters forest = grow(rows, targets, options.trees, guard.leaf_rows);
  move_thresholds_off_values(context, rows, forest);
  forest.guard = guard;
  return learnware::Forest(std::move(forest));
}

}  // namespace

bool has_forest_training() try { return modules::xgboost() != nullptr; } catch (const DataError&) {
  return false;
}

void ForestOptions::validate() const {
  if (trees < 1 || trees > 100'000) throw InvalidArgument("the trees must number between 1 and 100,000");
  learnware::SvmOptions{.most_membership = most_membership}.validate();
}

learnware::Forest train_forest_classifier(TableView inputs, std::span<const std::string> labels,
                                          const ForestOptions& options, const Context& context) {
  const auto [classes, places] = number_classes(labels);
  return train(context, inputs, places, classes, options);
}

learnware::Forest train_forest_regressor(TableView inputs, std::span<const double> targets,
                                         const ForestOptions& options, const Context& context) {
  return train(context, inputs, targets, {}, options);
}

}  // namespace hetra::io
