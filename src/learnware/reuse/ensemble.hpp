// Asks the recommended models about rows, after filling in what each of them needs.
#pragma once

#include <unordered_map>

#include "learnware/reuse/model_outputs.hpp"

namespace hetra::learnware {

class Ensemble {
 public:
  /// Asks each model about its own points, which shows its classes. The predictor's keep their numbers.
  explicit Ensemble(const ReuseTask& task);

  /// One model's output. `guess` gives values for all its inputs, and is called only if some are needed.
  [[nodiscard]] ModelOutput ask(Index match, TableView rows, const std::function<Matrix()>& guess);
  [[nodiscard]] ModelOutputs ask_all(const Router& router, TableView rows);

  /// The labelled rows' outcomes. A label is a model's class also if it differs only as "Cat" from "cat", or
  /// as "1.0" from "1". Any other becomes a new class.
  [[nodiscard]] std::vector<double> truths(const Labelled& labelled);

  [[nodiscard]] const std::vector<std::string>& classes() const { return classes_; }
  /// For each match, about its specification's points.
  [[nodiscard]] std::span<const ModelOutput> of_points() const { return of_points_; }
  /// Whether all are classifiers or all are regressions.
  [[nodiscard]] bool has_one_task() const;
  void require_one_task() const;

 private:
  Index number_of(const std::string& label);
  [[nodiscard]] ModelOutput output_of(Index match, MatrixView inputs);
  [[nodiscard]] Matrix inputs(Index match, TableView rows, const std::function<Matrix()>& guess) const;

  const ReuseTask& task_;
  std::vector<std::string> classes_;
  std::unordered_map<std::string, Index> numbers_;
  std::vector<ModelOutput> of_points_;
};

}  // namespace hetra::learnware
