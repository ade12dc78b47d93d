// The readers of each model format. They throw errors that name no file.
#pragma once

#include <fmt/core.h>

#include <array>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "hetra/io/model_file.hpp"

namespace hetra::io {

using Names = std::span<const std::string>;

constexpr const char* kNoNames = "neither it nor the specification names the columns";

/// Whether an input takes some unusual value. Where the file cannot tell, the model is tried on it.
enum class Takes : char { No, Yes, IfItAnswers };

/// One input as the model's file describes it. Whatever its kind, the model is given a number for it.
struct ModelInput {
  enum class Kind : char {
    Number,
    Code,  ///< a level's place in `levels`; NaN for a blank or another level
    Text,  ///< the same, but -1 for another level; the model turns it into the level's name
  };

  std::string name;  ///< empty if it has none
  Kind kind = Kind::Number;
  std::vector<std::string> levels;  ///< if the file lists them
  Takes blank = Takes::No;
  Takes other_level = Takes::No;
  Index least_levels = 0;                 ///< one more than the highest code that the model tests for
  Index thresholds = 0;                   ///< the distinct values that its trees compare it with
  double middle = NAN;                    ///< the median of those, or the middle of `range`
  std::array<double, 2> range{NAN, NAN};  ///< of its values in training, if the file says
  /// Whether a code is known to be the column's own number, unless the input has `levels`.
  bool takes_numbers = false;
};

/// A model with its own inputs, before they are matched to a specification's columns.
struct RawModel {
  std::shared_ptr<const learnware::Model> model;
  std::vector<ModelInput> inputs;
  /// Lists of texts that the model knows, where the file does not say of which input.
  std::vector<std::vector<std::string>> vocabularies;
  /// The levels of some inputs that are codes, in those inputs' order, where the file does not say which they
  /// are.
  std::vector<std::vector<std::string>> level_lists;
  /// Tells a model with text inputs the levels that its codes stand for.
  std::function<void(const std::vector<ModelInput>&)> take_levels;
  std::string target;
  bool has_seen_blanks = false;  ///< in training, as far as the file shows
  /// How an ONNX graph's numbers are read. It is Auto for any model that gives labels, or needs no such
  /// choice.
  ModelOptions::Output output = ModelOptions::Output::Auto;
  /// The option that must settle something, which has been assumed for now.
  enum class Doubt : char { None, Rounds, FirstInput, Output } doubt = Doubt::None;
  /// What the estimator that saved the file did around the model.
  std::vector<std::string> class_labels;
  double missing_value = NAN;
  Notes notes;
  Index rows_held = 0;  ///< training rows that the file is made of, such as support vectors
};

learnware::Svm read_hetra_svm(std::string_view bytes);
learnware::Forest read_hetra_forest(std::string_view bytes);
RawModel read_libsvm(std::string_view bytes, Index width, std::optional<int> first_input);

/// These take XGBoost's JSON or UBJSON.
bool is_xgboost(std::string_view bytes);
RawModel read_xgboost(std::string_view bytes, ModelOptions::Rounds rounds);
std::vector<learnware::ForestParameters::Tree> read_xgboost_trees(std::string_view bytes);

/// What a reader needs besides the file.
struct Reading {
  std::string format;
  Index width = 0;  ///< for a file that does not say how many inputs it has
  ModelOptions::Rounds rounds = ModelOptions::Rounds::Auto;
  ModelOptions::Output output = ModelOptions::Output::Auto;
  std::optional<int> first_input;
};

/// Any of the formats that need no library. It is a DataError if the bytes are of another.
RawModel read_plain(std::string_view bytes, const Reading& reading);
/// Any format, in a confined process.
RawModel read_confined(std::string_view bytes, const Reading& reading);

/// "0", "1", ...
inline std::vector<std::string> numbered_names(Index count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (Index k = 0; k < count; ++k) names.push_back(std::to_string(k));
  return names;
}

}  // namespace hetra::io
