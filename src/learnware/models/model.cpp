#include "hetra/model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/checks.hpp"

namespace hetra::learnware {

Model::~Model() = default;

Answers Callback::predict(const Context& /*context*/, MatrixView rows) const { return function_(rows); }

Answers checked_answers(const Context& context, const Model& model, MatrixView rows) {
  Answers answers = model.predict(context, rows);
  if (std::ssize(answers.values) != rows.rows)
    throw DataError(fmt::format("the model gave {} values for {} rows", answers.values.size(), rows.rows));
  require_finite<double>(answers.values, "the model's output");
  const auto classes = static_cast<double>(answers.classes.size());
  const auto is_class = [&](double value) {
    return value >= 0 && value < classes && value == std::floor(value);
  };
  if (classes > 0 && !std::all_of(answers.values.begin(), answers.values.end(), is_class))
    throw DataError("the model gave a class that it does not list");
  const Matrix& probabilities = answers.probabilities;
  if (probabilities.rows() > 0 &&
      (probabilities.rows() != rows.rows || probabilities.columns() != std::ssize(answers.classes))) {
    throw DataError("the model did not give a probability for each row and class");
  }
  require_finite<double>(probabilities, "the model's probabilities");
  return answers;
}

}  // namespace hetra::learnware
