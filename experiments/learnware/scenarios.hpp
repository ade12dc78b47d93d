// The learnware paper's data sets, each cut into three components, with the settings that it used.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "hetra/hetra.hpp"
#include "runner/run.hpp"

namespace hetra::experiments {

using Places = std::vector<Index>;

enum class ModelKind { Forest, LinearSvm, GaussianSvm };

struct Setup {
  std::string name;
  std::string file;
  std::string label;
  /// Patterns for the three components, or one whose columns are cut into thirds.
  std::vector<std::string> columns;
  std::vector<std::string>
      classes;  ///< in the paper's order, and only those that it uses; by default all, sorted
  ModelKind model = ModelKind::LinearSvm;
  double model_gamma = 0;
  Index dimension = 10;
  Index sweeps = 500;
  double gamma = 0.01;
  double consensus_weight = 1;
  double step_size = 0.01;
  double threshold = 0.1;
  Places user_components{1, 2};
  /// Whether each component is instead the whole table times a random matrix, as in Table 4.
  bool is_projected = false;
};

std::vector<Setup> table2_setups();
std::vector<Setup> table4_setups();

struct Scenario {
  Setup setup;
  Table table;    ///< each column over its largest magnitude
  Places labels;  ///< classes' numbers; -1 for a class that is not used
  std::array<Places, 3> components;

  [[nodiscard]] Places columns_of(std::span<const Index> some_components) const;
  [[nodiscard]] Table part(std::span<const Index> rows, std::span<const Index> columns) const;
  [[nodiscard]] std::vector<std::string> labels_of(std::span<const Index> rows) const;
};

void divide_by_largest(Matrix& values);

Scenario load_scenario(const Run& run, const Setup& setup, std::uint64_t seed);

}  // namespace hetra::experiments
