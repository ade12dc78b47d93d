#pragma once

#include <cmath>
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

/// What one of a model's inputs takes besides a plain value. Reuse fills in whatever it does not take.
struct Tolerance {
  bool blank = false;       ///< NaN, for a cell that the user left empty
  bool other_level = true;  ///< zero in all of a category's columns, for a level that the model does not know
};

/// The highest `Guard::membership` that training allows by default.
constexpr double kMostMembership = 0.6;

/// What training did to keep a model from telling who was in its table.
struct Guard {
  /// The chance that a training row has a smaller error than a row that was left out: 0.5 if the errors tell
  /// nothing. It is the largest for the whole table and for each rare class, and NaN if it was not measured.
  double membership = NAN;
  double noise = 0;     ///< the deviation of what was added to the classes' 0/1 targets
  Index leaf_rows = 0;  ///< the fewest in a forest's leaf
};

/// A trained model. Derive from it, or use `Callback`, to reuse a model of your own.
class HETRA_API Model {
 public:
  virtual ~Model();
  /// The rows are in their own units, and complete unless `tolerance` allows blanks.
  [[nodiscard]] virtual Answers predict(const Context& context, MatrixView rows) const = 0;
  [[nodiscard]] virtual Tolerance tolerance(const Context& /*context*/, Index /*input*/) const { return {}; }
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
