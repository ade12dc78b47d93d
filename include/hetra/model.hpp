#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "hetra/context.hpp"
#include "hetra/table.hpp"

namespace hetra::learnware {

/// What a model says about some rows.
struct Answers {
  std::vector<std::string> classes;  ///< a classifier's labels; empty for a regression
  std::vector<double> values;        ///< for each row a regression's value, or a place in `classes`
  Matrix probabilities;              ///< rows x classes; empty if the model has none
};

/// A trained model. Derive from it, or use `Callback`, to reuse a model of your own.
class HETRA_API Model {
 public:
  virtual ~Model();
  /// The rows are complete, and in their own units.
  [[nodiscard]] virtual Answers predict(const Context& context, MatrixView rows) const = 0;
};

class HETRA_API Callback final : public Model {
 public:
  explicit Callback(std::function<Answers(MatrixView rows)> function) : function_(std::move(function)) {}
  [[nodiscard]] Answers predict(const Context& context, MatrixView rows) const override;

 private:
  std::function<Answers(MatrixView)> function_;
};

/// A model's answers, or a DataError if they are not one finite value or known class for each row.
HETRA_API Answers checked_answers(const Context& context, const Model& model, MatrixView rows);

}  // namespace hetra::learnware
