#include <algorithm>
#include <cmath>
#include <numeric>

#include "modules/trainers.hpp"
#include "storage/models/formats.hpp"
#include "support/classes.hpp"

namespace hetra::io {
namespace {

using learnware::ForestParameters;
using Trees = std::vector<ForestParameters::Tree>;

/// Grows forests on one table.
class Grower {
 public:
  Grower(TableView inputs, const ForestOptions& options, double input_share, int least_leaf_rows)
      : grow_(modules::xgboost()({filled_with_means(inputs), options.trees, std::min(input_share, 1.0),
                                  least_leaf_rows, options.seed})) {}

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

void require_targets(TableView inputs, Index targets, const ForestOptions& options) {
  options.validate();
  if (targets != inputs.values.rows) throw InvalidArgument("each row needs one target");
}

}  // namespace

bool has_forest_training() try { return modules::xgboost() != nullptr; } catch (const DataError&) {
  return false;
}

void ForestOptions::validate() const {
  if (trees < 1 || trees > 100'000) throw InvalidArgument("the trees must number between 1 and 100,000");
}

// Both follow Breiman: a split tries the square root of the inputs for classes, and a third for a regression.
learnware::Forest train_forest_classifier(TableView inputs, std::span<const std::string> labels,
                                          const ForestOptions& options) {
  require_targets(inputs, std::ssize(labels), options);
  auto [classes, places] = number_classes(labels);
  const Grower grower(inputs, options, 1 / std::sqrt(static_cast<double>(inputs.values.columns)), 1);
  ForestParameters forest{{inputs.columns.begin(), inputs.columns.end()}, std::move(classes)};
  for (std::size_t c = 0; c < forest.classes.size(); ++c) {
    std::vector<double> indicator = places;
    for (double& place : indicator) place = static_cast<double>(place == static_cast<double>(c));
    add_output(grower, indicator, forest);
  }
  return learnware::Forest(std::move(forest));
}

learnware::Forest train_forest_regressor(TableView inputs, std::span<const double> targets,
                                         const ForestOptions& options) {
  require_targets(inputs, std::ssize(targets), options);
  const double share = std::max(1.0 / 3, 3 / static_cast<double>(inputs.values.columns));
  ForestParameters forest{{inputs.columns.begin(), inputs.columns.end()}};
  add_output(Grower(inputs, options, share, 3), targets, forest);
  return learnware::Forest(std::move(forest));
}

}  // namespace hetra::io
