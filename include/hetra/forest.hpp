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
    bool blank_goes_left = false;
    /// If this is a place in `Tree::level_sets`, the input is a level's code, and goes right if it is in that
    /// set.
    std::int32_t level_set = -1;
  };
  struct Tree {
    Index output = 0;
    std::vector<Node> nodes;
    // NOLINTNEXTLINE(readability-redundant-member-init): callers may leave it out
    std::vector<std::vector<std::int32_t>> level_sets = {};  ///< each rising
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
  bool takes_blanks = false;
  /// The column that it was trained to predict; empty if that is not known.
  std::string target = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
  Guard guard = {};         ///< of its training. A file does not keep it.
};

class HETRA_API Forest final : public Model {
 public:
  /// Parameters that do not fit together are an InvalidArgument.
  explicit Forest(ForestParameters parameters);

  [[nodiscard]] const ForestParameters& parameters() const { return parameters_; }
  [[nodiscard]] Answers predict(const Context& context, MatrixView rows) const override;
  [[nodiscard]] Tolerance tolerance(const Context& /*context*/, Index /*input*/) const override {
    return {.blank = parameters_.takes_blanks};
  }

 private:
  ForestParameters parameters_;
};

}  // namespace hetra::learnware
