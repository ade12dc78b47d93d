// The readers of each model format. They throw errors that name no file.
#pragma once

#include <fmt/core.h>

#include <span>
#include <string>
#include <string_view>

#include "hetra/io/model_file.hpp"

namespace hetra::io {

using Names = std::span<const std::string>;

learnware::Svm read_hetra_svm(std::string_view bytes);
learnware::Forest read_hetra_forest(std::string_view bytes);
learnware::Svm read_libsvm(std::string_view bytes, Names columns);
/// From XGBoost's JSON or UBJSON.
learnware::ForestParameters read_xgboost(std::string_view bytes, Names columns);
OpenModel read_onnx(std::string_view bytes, Names columns);

/// The inputs of a model that takes `count` and names none.
inline std::vector<std::string> positional_inputs(Index count, Names columns) {
  if (columns.empty()) throw DataError("neither it nor the specification names the columns");
  if (count != std::ssize(columns))
    throw DataError(
        fmt::format("it takes {} inputs, and the specification has {} columns", count, columns.size()));
  return {columns.begin(), columns.end()};
}

}  // namespace hetra::io
