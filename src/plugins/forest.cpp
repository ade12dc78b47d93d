// A random forest in XGBoost is boosting in which every tree gets the first round's gradients, and its share
// of the mean. XGBoost could grow all in one call, which nothing can stop.
#include <fmt/core.h>
#include <xgboost/c_api.h>

#include <algorithm>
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
          {"eta", fmt::format("{}", 1 / static_cast<double>(problem.trees))},
          {"lambda", "0"},
          {"max_depth", "14"},
          {"subsample", "0.632"},
          {"min_child_weight", std::to_string(problem.least_leaf_rows)},
          {"colsample_bynode", fmt::format("{}", problem.input_share)},
          {"seed", std::to_string(problem.seed % (1U << 31))}};
}

std::string grow(DMatrixHandle data, const ForestProblem& problem, std::span<const float> targets) {
  BoosterHandle booster = nullptr;
  check(XGBoosterCreate(&data, 1, &booster));
  const std::unique_ptr<void, decltype(&XGBoosterFree)> owner(booster, XGBoosterFree);
  for (const auto& [name, value] : settings_for(problem))
    check(XGBoosterSetParam(booster, name, value.c_str()));
  std::vector<float> gradients(targets.size());
  std::ranges::transform(targets, gradients.begin(), std::negate());
  std::vector<float> curvatures(targets.size(), 1);
  for (Index tree = 0; tree < problem.trees; ++tree) {
    problem.pulse();
    check(XGBoosterBoostOneIter(booster, data, gradients.data(), curvatures.data(), targets.size()));
  }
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
  return [data = std::shared_ptr<void>(handle, XGDMatrixFree), problem](std::span<const float> targets) {
    return grow(data.get(), problem, targets);
  };
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::PrepareForests* const hetra_module = hetra::modules::prepare;
