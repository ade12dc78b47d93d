#include "hetra/forest.hpp"

#include <algorithm>
#include <numeric>

#include "core/checks.hpp"

namespace hetra::learnware {
namespace {

using Link = ForestParameters::Link;

bool goes_left(const ForestParameters::Tree& tree, const ForestParameters::Node& node, double input) {
  if (std::isnan(input)) return node.blank_goes_left;
  if (node.level_set < 0) return static_cast<float>(input) < node.value;
  return !std::ranges::binary_search(tree.level_sets[node.level_set], std::floor(input), std::less());
}

double leaf_value(const ForestParameters::Tree& tree, MatrixView rows, Index row) {
  const ForestParameters::Node* node = tree.nodes.data();
  while (node->input >= 0)
    node = &tree.nodes[node->left + (goes_left(tree, *node, rows(row, node->input)) ? 0 : 1)];
  return node->value;
}

double linked(Link link, double output) {
  if (link == Link::Identity) return output;
  return link == Link::Logistic ? 1 / (1 + std::exp(-output)) : std::exp(output);
}

void write_probabilities(Link link, std::span<const double> outputs, std::span<double> probabilities) {
  if (link == Link::Logistic) {
    probabilities[0] = linked(link, -outputs[0]);
    probabilities[1] = linked(link, outputs[0]);
    return;
  }
  const double shift = link == Link::Exponential ? *std::max_element(outputs.begin(), outputs.end()) : 0;
  std::transform(outputs.begin(), outputs.end(), probabilities.begin(),
                 [&](double output) { return std::max(linked(link, output - shift), 1e-300); });
  const double total = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  for (double& probability : probabilities) probability /= total;
}

}  // namespace

Forest::Forest(ForestParameters parameters) : parameters_(std::move(parameters)) {
  const ForestParameters& forest = parameters_;
  require(!forest.columns.empty(), "a forest needs a name for each input");
  require_distinct(forest.columns, "column");
  require_finite<double>(forest.biases, "the biases");
  const bool is_binary = forest.link == Link::Logistic && forest.classes.size() == 2;
  require(is_binary || forest.classes.empty()
              ? forest.biases.size() == 1
              : forest.link != Link::Logistic && forest.biases.size() == forest.classes.size(),
          "a forest needs an output for each class, or one for a regression or for two logistic classes");
  for (const auto& tree : forest.trees) {
    const Index size = std::ssize(tree.nodes);
    require(size > 0 && tree.output >= 0 && tree.output < std::ssize(forest.biases),
            "a tree needs a node and an output");
    for (Index i = 0; i < size; ++i) {
      const auto& node = tree.nodes[i];
      require(std::isfinite(node.value) && (node.input < 0 || (node.input < std::ssize(forest.columns) &&
                                                               node.left > i && node.left < size - 1)),
              "a tree's node needs a finite value, an existing input, and children that follow it");
      require(node.level_set < std::ssize(tree.level_sets),
              "a tree's node names a set of levels that it lacks");
    }
    for (const auto& set : tree.level_sets) require(std::ranges::is_sorted(set), "a set of levels must rise");
  }
}

Answers Forest::predict(const Context& /*context*/, MatrixView rows) const {
  const ForestParameters& forest = parameters_;
  require(rows.columns == std::ssize(forest.columns), "the rows need a value for each of the model's inputs");
  if (!forest.takes_blanks) {
    require_finite(rows, "the rows", forest.columns);
  } else if (rows.rows > 0) {
    require_valid({forest.columns, rows}, MissingCells::Allowed);
  }
  Matrix outputs(0, std::ssize(forest.biases));
  for (Index i = 0; i < rows.rows; ++i) outputs.append_row(forest.biases);
  for (const auto& tree : forest.trees) {
    for (Index i = 0; i < rows.rows; ++i) outputs(i, tree.output) += leaf_value(tree, rows, i);
  }
  Answers answers{forest.classes};
  if (forest.classes.empty()) {
    for (Index i = 0; i < rows.rows; ++i) answers.values.push_back(linked(forest.link, outputs(i, 0)));
    return answers;
  }
  answers.probabilities = Matrix(rows.rows, std::ssize(forest.classes));
  for (Index i = 0; i < rows.rows; ++i) {
    const auto row = answers.probabilities.row(i);
    write_probabilities(forest.link, outputs.row(i), row);
    answers.values.push_back(static_cast<double>(std::max_element(row.begin(), row.end()) - row.begin()));
  }
  return answers;
}

}  // namespace hetra::learnware
