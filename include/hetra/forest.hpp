// Sums of decision trees: random forests and boosted trees.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "hetra/model.hpp"

namespace hetra::learnware {

/// A forest as plain data. Each output is its bias plus a leaf of each of its trees.
struct ForestParameters {
  /// A row goes left if its input, in single precision, is below the value.
  struct Node {
    std::int32_t input = -1;  ///< -1 in a leaf
    std::int32_t left = 0;    ///< the right child follows it, and both follow this node
    float value = 0;
  };
  struct Tree {
    Index output = 0;
    std::vector<Node> nodes;
  };
  /// From the outputs to a value, or to the classes' probabilities.
  enum class Link {
    Identity,     ///< for classes, clipped at zero and scaled to sum one
    Logistic,     ///< for classes, the second of two
    Exponential,  ///< for classes, the softmax
  };

  std::vector<std::string> columns;
  std::vector<std::string> classes;
  Link link = Link::Identity;
  std::vector<double> biases;  ///< for each output
  std::vector<Tree> trees;
};

class HETRA_API Forest final : public Model {
 public:
  /// Parameters that do not fit together are an InvalidArgument.
  explicit Forest(ForestParameters parameters);

  [[nodiscard]] const ForestParameters& parameters() const { return parameters_; }
  [[nodiscard]] Answers predict(const Context& context, MatrixView rows) const override;

 private:
  ForestParameters parameters_;
};

}  // namespace hetra::learnware
