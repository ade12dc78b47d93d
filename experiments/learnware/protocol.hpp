// The paper's market of six learnwares, and its users.
#pragma once

#include <memory>

#include "learnware/scenarios.hpp"

namespace hetra::experiments {

using Labels = std::vector<std::string>;
using Learnwares = std::vector<learnware::Learnware>;

struct Developer {
  Places columns;
  Places rows;       ///< her training rows
  Places test_rows;  ///< of the same classes
  std::shared_ptr<const learnware::Model> model;
};

struct User {
  Index mix = 0;     ///< how many developers' tasks she has
  double share = 1;  ///< of the paper's fifty draws at that mix
  double first_choice =
      0.5;  ///< the share of those in which its Random baseline took the first of two models
  Places rows;
  Places sources;  ///< for each row, the developer whose task it is
  Table table;
  Labels labels;
};

struct Split {
  /// Trains her model, unless she has one.
  void add(Developer developer);

  [[nodiscard]] Learnwares market(const Context& context, learnware::SpecOptions options = {}) const;
  [[nodiscard]] User user_of(const Places& tasks) const;
  /// One for each set of one to three developers that the paper drew. A quick run takes one of each size.
  [[nodiscard]] std::vector<User> users(bool quick) const;

  const Scenario& scenario;
  std::uint64_t seed;
  Places train, test;
  std::vector<Developer> developers;
};

/// One stratified 70/30 split. Class c is in group c mod 6, and each developer has two groups and two
/// components.
Split papers_split(const Scenario& scenario, std::uint64_t seed);

std::shared_ptr<const learnware::Model> train_model(const Setup& setup, const Table& inputs,
                                                    const Labels& labels, std::uint64_t seed);

/// As the command line makes it for a search.
learnware::Spec user_spec_of(const Context& context, TableView table, learnware::SpecOptions options = {});

Labels labels_of(const learnware::Reuse& result);
Labels labels_of(const learnware::Answers& answers);
double accuracy(const Labels& predicted, const Labels& truth);

/// The default matcher's labels. They are empty, and so all wrong, if it finds no match.
Labels mixture_labels(const Context& context, const Learnwares& market, TableView table,
                      const learnware::SpecOptions& options = {});

/// Each row goes, with all its true columns, to the model whose task it is.
Labels oracle_labels(const Context& context, const Split& split, const User& user);

}  // namespace hetra::experiments
