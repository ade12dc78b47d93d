// The features of the correction's six parts (correction.hpp), as a predictor's parameters define them.
#pragma once

#include "learnware/reuse/model_outputs.hpp"

namespace hetra::learnware {

/// Rows with what the blend's models say about them.
struct Consulted {
  TableView rows;
  ModelOutputs model_outputs;
};

class CorrectionFeatures {
 public:
  enum Part : std::size_t { Departures, Offset, Slope, Numbers, Categories, Smooth, Count };

  CorrectionFeatures(const Job& job, const Predictor& predictor)
      : job_(job), predictor_(predictor), width_(std::ssize(predictor.columns)) {}

  /// Centres each column, and scales all but a category's zeros and ones.
  static void learn_inputs(TableView labelled, TableView sample, Predictor& predictor);

  /// Whether the correction adds to a classifier's log odds. In version 1 it added to the probabilities.
  [[nodiscard]] bool is_logarithmic() const { return predictor_.parameters.contains("class_floors"); }
  /// Values or probabilities, on the scale on which the correction adds.
  [[nodiscard]] Dense linked(Dense answers) const;
  /// The last three parts: a line in the user's numbers, one in her categories, and a smooth function of
  /// both.
  [[nodiscard]] std::vector<Dense> of(TableView rows) const;
  /// Before those: each model's departure from the linked blend, a constant, and that blend about its mean.
  [[nodiscard]] std::vector<Dense> of(const Consulted& consulted, const Dense& blend) const;

 private:
  [[nodiscard]] Matrix inputs(TableView rows) const;

  const Job& job_;
  const Predictor& predictor_;
  Index width_;
};

}  // namespace hetra::learnware
