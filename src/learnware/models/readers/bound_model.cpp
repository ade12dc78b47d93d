// Turns rows in a specification's columns into a model's own inputs, and renames its classes.
#include <algorithm>
#include <cmath>

#include "learnware/models/readers/binding.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

class BoundModel final : public learnware::Model {
 public:
  BoundModel(std::shared_ptr<const Model> raw, std::vector<BoundInput> inputs, ModelOptions options)
      : raw_(std::move(raw)), inputs_(std::move(inputs)), options_(std::move(options)) {
    for (Index k = 0; k < std::ssize(inputs_); ++k) {
      input_of_.resize(input_of_.size() + inputs_[k].count, k);
      auto& numbers = numbers_.emplace_back();
      for (const std::string& level : inputs_[k].input.levels) numbers.push_back(number_in(level));
    }
  }

  [[nodiscard]] learnware::Answers predict(const Context& context, MatrixView rows) const override {
    if (rows.columns != std::ssize(input_of_))
      throw InvalidArgument("the rows need a value for each of the model's inputs");
    const Matrix values = to_host(context, rows);
    Matrix own(rows.rows, std::ssize(inputs_));
    for (Index k = 0; k < own.columns(); ++k) {
      const BoundInput& bound = inputs_[k];
      std::optional<bool> takes_other;  // asked only if a row has one
      for (Index i = 0; i < rows.rows; ++i) {
        const auto cells = values.row(i).subspan(bound.first, bound.count);
        const bool is_other = bound.is_category && std::ranges::count(cells, 0) == bound.count;
        if (is_other && !takes_other) takes_other = tolerance(context, bound.first).other_level;
        own(i, k) = is_other && takes_other == true ? other_level(bound.input) : value_of(k, cells);
        if (own(i, k) == options_.missing_value && bound.input.kind != Kind::Text) own(i, k) = kBlank;
      }
    }
    learnware::Answers answers = raw_->predict(context, own);
    for (std::string& name : answers.classes) {
      if (const auto found = options_.class_names.find(name); found != options_.class_names.end())
        name = found->second;
    }
    return answers;
  }

  [[nodiscard]] learnware::Tolerance tolerance(const Context& context, Index column) const override {
    const Index k = input_of_.at(column);
    const ModelInput& input = inputs_[k].input;
    return {takes(context, k, input.blank, kBlank),
            !inputs_[k].is_category || takes(context, k, input.other_level, other_level(input))};
  }

 private:
  using Kind = ModelInput::Kind;
  static constexpr double kBlank = std::numeric_limits<double>::quiet_NaN();

  static double other_level(const ModelInput& input) { return input.kind == Kind::Text ? -1 : kBlank; }

  [[nodiscard]] double value_of(Index k, std::span<const double> cells) const {
    const ModelInput& input = inputs_[k].input;
    if (std::isnan(cells[0])) return kBlank;
    if (!inputs_[k].is_category) return numbered_level(k, cells[0]);
    // A specification's own points have fractions here, and take their largest level.
    const Index level = std::ranges::max_element(cells) - cells.begin();
    return input.kind == Kind::Number ? numbers_[k][level] : static_cast<double>(level);
  }

  /// A column of numbers may be a category to the model. A value that was filled in lies between its levels,
  /// and takes the nearest. A whole number that is no level is a new one.
  [[nodiscard]] double numbered_level(Index k, double value) const {
    const auto& numbers = numbers_[k];
    const bool is_coded = inputs_[k].input.kind != Kind::Number;
    if (numbers.empty()) return is_coded ? std::round(value) : value;
    const auto nearest =
        std::ranges::min_element(numbers, {}, [&](double number) { return std::abs(number - value); });
    const bool is_new = *nearest != value && value == std::round(value);
    if (!is_coded) return is_new ? value : *nearest;
    return is_new && inputs_[k].input.other_level == Takes::Yes
               ? kBlank
               : static_cast<double>(nearest - numbers.begin());
  }

  [[nodiscard]] bool takes(const Context& context, Index k, Takes claim, double value) const {
    if (claim != Takes::IfItAnswers) return claim == Takes::Yes;
    Matrix row(1, std::ssize(inputs_));
    for (Index j = 0; j < row.columns(); ++j) {
      if (inputs_[j].input.kind == Kind::Number) row(0, j) = numbers_[j].empty() ? 1 : numbers_[j][0];
    }
    row(0, k) = value;
    try {
      checked_answers(context, *raw_, row);
      return true;
    } catch (const DataError&) {
      return false;
    }
  }

  std::shared_ptr<const Model> raw_;
  std::vector<BoundInput> inputs_;
  ModelOptions options_;
  std::vector<Index> input_of_;               ///< for each column
  std::vector<std::vector<double>> numbers_;  ///< for each input, those that its levels spell
};

}  // namespace

std::shared_ptr<const learnware::Model> bound_model(std::shared_ptr<const learnware::Model> raw,
                                                    std::vector<BoundInput> inputs,
                                                    const ModelOptions& options) {
  return std::make_shared<BoundModel>(std::move(raw), std::move(inputs), options);
}

}  // namespace hetra::io
