#include "learnware/scenarios.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "hetra/io/features.hpp"
#include "support/random.hpp"

namespace hetra::experiments {
namespace {

/// Three views of the same rows, side by side.
Table random_views(const Matrix& values, std::uint64_t seed) {
  Random random(seed);
  Normal normal;
  const Index width = values.columns();
  Table views{{}, Matrix(values.rows(), 3 * width)};
  std::vector<double> direction(width);
  for (Index j = 0; j < 3 * width; ++j) {
    views.columns.push_back(fmt::format("view{}_{}", j / width, j % width));
    for (double& entry : direction) entry = normal(random);
    for (Index i = 0; i < values.rows(); ++i) {
      for (Index k = 0; k < width; ++k) views.values(i, j) += values(i, k) * direction[k];
    }
  }
  return views;
}

}  // namespace

std::vector<Setup> table2_setups() {
  using enum ModelKind;
  return {{.name = "mfeat1",
           .file = "mfeat",
           .label = "label",
           .columns = {"fou_*", "fac_*", "kar_*"},
           .model = Forest},
          {.name = "mfeat2",
           .file = "mfeat",
           .label = "label",
           .columns = {"pix_*", "zer_*", "mor_*"},
           .model = Forest,
           .sweeps = 1500,
           .gamma = 0.1},
          {.name = "anuran",
           .file = "anuran",
           .label = "Species",
           .columns = {"MFCC*"},
           .model = GaussianSvm,
           .model_gamma = 0.01},
          {.name = "digits", .file = "digits", .label = "label", .columns = {"*"}},
          {.name = "kddcup99",
           .file = "kddcup99",
           .label = "label",
           .columns = {"*"},
           .classes = {"smurf", "neptune", "normal", "back", "satan", "ipsweep"},
           .model = GaussianSvm,
           .dimension = 9},
          {.name = "covtype",
           .file = "covtype",
           .label = "label",
           .columns = {"*"},
           .classes = {"2", "1", "3", "7", "6", "5"},
           .dimension = 3,
           .sweeps = 1500,
           .user_components = {0, 2}}};
}

std::vector<Setup> table4_setups() {
  std::vector<Setup> setups = table2_setups();
  std::erase_if(setups, [](const Setup& setup) { return setup.columns.size() == 3; });
  for (Setup& setup : setups) {
    setup.is_projected = true;
    if (setup.name != "kddcup99" && setup.name != "covtype") continue;
    setup.model = ModelKind::LinearSvm;
    setup.consensus_weight = 10;
    setup.sweeps = 1500;
    setup.user_components = {1, 2};
    if (setup.name == "covtype") setup.dimension = 6;
  }
  return setups;
}

void divide_by_largest(Matrix& values) {
  for (Index j = 0; j < values.columns(); ++j) {
    double largest = 0;
    for (Index i = 0; i < values.rows(); ++i) largest = std::max(largest, std::abs(values(i, j)));
    for (Index i = 0; largest > 0 && i < values.rows(); ++i) values(i, j) /= largest;
  }
}

Scenario load_scenario(const Run& run, const Setup& setup, std::uint64_t seed) {
  io::TableReader reader(run.data_file(setup.file + ".csv.gz"));
  const Index target = reader.find(setup.label);
  auto inputs = reader.select(setup.columns);
  std::erase(inputs, target);
  auto data = io::read_training(reader, inputs, target, io::Task::Classification);
  Scenario scenario{setup, std::move(data.inputs.table)};
  // The paper cuts through categories, so their levels are plain columns here.
  scenario.table.categories.clear();
  if (setup.is_projected) scenario.table = random_views(scenario.table.values, seed);
  divide_by_largest(scenario.table.values);

  const Index width = scenario.table.values.columns();
  Index column = 0;
  for (Index k = 0; k < 3; ++k) {
    const bool is_named = setup.columns.size() == 3 && !setup.is_projected;
    const Index end =
        is_named ? column + std::ssize(reader.select({&setup.columns[k], 1})) : (k + 1) * width / 3;
    for (; column < end; ++column) scenario.components[k].push_back(column);
  }
  const std::set<std::string> sorted(data.labels.begin(), data.labels.end());
  const auto classes = setup.classes.empty() ? std::vector(sorted.begin(), sorted.end()) : setup.classes;
  for (const std::string& label : data.labels) {
    const auto found = std::find(classes.begin(), classes.end(), label);
    scenario.labels.push_back(found == classes.end() ? -1 : found - classes.begin());
  }
  return scenario;
}

Places Scenario::columns_of(std::span<const Index> some_components) const {
  Places columns;
  for (const Index k : some_components)
    columns.insert(columns.end(), components[k].begin(), components[k].end());
  return columns;
}

Table Scenario::part(std::span<const Index> rows, std::span<const Index> columns) const {
  Table result{{}, Matrix(std::ssize(rows), std::ssize(columns))};
  for (Index j = 0; j < std::ssize(columns); ++j) {
    result.columns.push_back(table.columns[columns[j]]);
    for (Index i = 0; i < std::ssize(rows); ++i) result.values(i, j) = table.values(rows[i], columns[j]);
  }
  return result;
}

std::vector<std::string> Scenario::labels_of(std::span<const Index> rows) const {
  std::vector<std::string> names;
  for (const Index row : rows) names.push_back(std::to_string(labels[row]));
  return names;
}

}  // namespace hetra::experiments
