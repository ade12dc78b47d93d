#pragma once

#include "hetra/io/model_file.hpp"
#include "jobs/input.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

enum class Learner { Svm, LinearSvm, Forest };

struct TrainSettings {
  std::string target;
  io::ColumnChoice choice;
  io::TableOptions tables;
  Learner learner = Learner::Svm;
  io::Task task = io::Task::Auto;
  learnware::SvmOptions svm;
  io::ForestOptions forest;

  [[nodiscard]] bool is_guarded() const { return forest.most_membership < 1; }
  void declare(Options& options);
  void validate() const;
};

struct Trained {
  io::ModelFile file;
  std::vector<std::string> classes;  ///< none for a regression
  Convergence convergence;
  learnware::Guard guard;
  Learner learner = Learner::Svm;
  Index rows = 0, dropped_rows = 0;
  std::vector<std::string> columns;
  Notes notes;

  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;
  /// "a linear SVM on 100 rows of 4 columns, for regression"
  [[nodiscard]] std::string description() const;
};

Trained train(const Context& context, const Input& table, const TrainSettings& settings);

}  // namespace hetra::jobs
