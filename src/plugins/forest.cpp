// A random forest in XGBoost is a single round of boosting with many trees and no shrinkage.
#include <fmt/core.h>
#include <xgboost/c_api.h>

#include <cmath>
#include <memory>

#include "plugins/trainers.hpp"

namespace hetra::modules {
namespace {

using Settings = std::vector<std::pair<const char*, std::string>>;

void check(int status) {
  if (status == 0) return;
  const std::string_view message = XGBGetLastError();
  throw DataError(fmt::format("XGBoost failed: {}", message.substr(0, message.find('\n'))));
}

Settings settings_for(const ForestProblem& problem) {
  // With one thread the sums, and so the trees, are the same on every machine. A bootstrap sample holds 0.632
  // of the rows, and the depth bounds the size of the model's file.
  return {{"nthread", "1"},
          {"verbosity", "0"},
          {"tree_method", "hist"},
          {"objective", "reg:squarederror"},
          {"base_score", "0"},
          {"eta", "1"},
          {"lambda", "0"},
          {"max_depth", "14"},
          {"subsample", "0.632"},
          {"min_child_weight", std::to_string(problem.least_leaf_rows)},
          {"colsample_bynode", fmt::format("{}", problem.input_share)},
          {"num_parallel_tree", std::to_string(problem.trees)},
          {"seed", std::to_string(problem.seed % (1U << 31))}};
}

std::string grow(DMatrixHandle data, const Settings& settings, std::span<const float> targets) {
  check(XGDMatrixSetFloatInfo(data, "label", targets.data(), targets.size()));
  BoosterHandle booster = nullptr;
  check(XGBoosterCreate(&data, 1, &booster));
  const std::unique_ptr<void, decltype(&XGBoosterFree)> owner(booster, XGBoosterFree);
  for (const auto& [name, value] : settings) check(XGBoosterSetParam(booster, name, value.c_str()));
  check(XGBoosterUpdateOneIter(booster, 0, data));
  bst_ulong size = 0;
  const char* bytes = nullptr;
  check(XGBoosterSaveModelToBuffer(booster, R"({"format": "ubj"})", &size, &bytes));
  return {bytes, size};
}

GrowForest prepare(const ForestProblem& problem) {
  const MatrixView rows = problem.rows;
  std::vector<float> values(rows.rows * rows.columns);
  for (Index at = 0; at < std::ssize(values); ++at)
    values[at] = static_cast<float>(rows(at / rows.columns, at % rows.columns));
  DMatrixHandle handle = nullptr;
  check(XGDMatrixCreateFromMat(values.data(), rows.rows, rows.columns, NAN, &handle));
  return [data = std::shared_ptr<void>(handle, XGDMatrixFree), settings = settings_for(problem)](
             std::span<const float> targets) { return grow(data.get(), settings, targets); };
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::PrepareForests* const hetra_module = hetra::modules::prepare;
