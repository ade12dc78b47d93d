#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "io/models/formats.hpp"
#include "learnware/models/classes.hpp"

#ifdef HETRA_XGBOOST
#include <xgboost/c_api.h>
#endif

namespace hetra::io {
namespace {

using learnware::ForestParameters;
using Trees = std::vector<ForestParameters::Tree>;

#ifdef HETRA_XGBOOST

void check(int status) {
  if (status == 0) return;
  const std::string_view message = XGBGetLastError();
  throw DataError(fmt::format("XGBoost failed: {}", message.substr(0, message.find('\n'))));
}

/// Grows forests on one table. Each is a single round of boosting with many trees and no shrinkage.
class Grower {
 public:
  Grower(TableView inputs, const ForestOptions& options, double input_share, int least_leaf_rows)
      : columns_(inputs.columns) {
    const Matrix filled = filled_with_means(inputs);
    const std::vector<float> values(filled.data(), filled.data() + filled.rows() * filled.columns());
    DMatrixHandle data = nullptr;
    check(XGDMatrixCreateFromMat(values.data(), filled.rows(), filled.columns(), NAN, &data));
    data_.reset(data);
    // With one thread the sums, and so the trees, are the same on every machine.
    settings_ = {{"nthread", "1"},
                 {"verbosity", "0"},
                 {"tree_method", "hist"},
                 {"objective", "reg:squarederror"},
                 {"base_score", "0"},
                 {"eta", "1"},
                 {"lambda", "0"},
                 {"max_depth", "14"},
                 {"subsample", "0.632"},
                 {"min_child_weight", std::to_string(least_leaf_rows)},
                 {"colsample_bynode", fmt::format("{}", std::min(input_share, 1.0))},
                 {"num_parallel_tree", std::to_string(options.trees)},
                 {"seed", std::to_string(options.seed % (1U << 31))}};
  }

  [[nodiscard]] Trees grow(const std::vector<float>& targets) const {
    DMatrixHandle data = data_.get();
    check(XGDMatrixSetFloatInfo(data, "label", targets.data(), targets.size()));
    BoosterHandle booster = nullptr;
    check(XGBoosterCreate(&data, 1, &booster));
    const std::unique_ptr<void, decltype(&XGBoosterFree)> owner(booster, XGBoosterFree);
    for (const auto& [name, value] : settings_) check(XGBoosterSetParam(booster, name, value.c_str()));
    check(XGBoosterUpdateOneIter(booster, 0, data));
    bst_ulong size = 0;
    const char* bytes = nullptr;
    check(XGBoosterSaveModelToBuffer(booster, R"({"format": "ubj"})", &size, &bytes));
    return read_xgboost({bytes, size}, columns_).trees;
  }

 private:
  Names columns_;
  std::unique_ptr<void, decltype(&XGDMatrixFree)> data_{nullptr, XGDMatrixFree};
  std::vector<std::pair<const char*, std::string>> settings_;
};

constexpr bool kHasXgboost = true;

#else

struct Grower {
  Grower(TableView /*inputs*/, const ForestOptions& /*options*/, double /*input_share*/,
         int /*least_leaf_rows*/) {
    throw DataError("this hetra was built without XGBoost, which trains forests; install it and build again");
  }
  [[nodiscard]] Trees grow(const std::vector<float>& /*targets*/) const { return {}; }
};

constexpr bool kHasXgboost = false;

#endif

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

bool has_forest_training() { return kHasXgboost; }

void ForestOptions::validate() const {
  if (trees < 1 || trees > 100'000) throw InvalidArgument("the trees must number between 1 and 100,000");
}

// Both follow Breiman: a split tries the square root of the inputs for classes, and a third for a regression.
learnware::Forest train_forest_classifier(TableView inputs, std::span<const std::string> labels,
                                          const ForestOptions& options) {
  require_targets(inputs, std::ssize(labels), options);
  auto [classes, places] = learnware::number_classes(labels);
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
