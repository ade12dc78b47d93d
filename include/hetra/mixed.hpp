// Rows with weights, a response of another family, times, further grouping factors, or a category of very
// many levels. Row j of domain i, in subgroup s, has
//   link(mean_j) = offset_j + x_j'beta + z_j'(alpha_s + u_i) + the effects of its level of each factor.
#pragma once

#include "hetra/diffs.hpp"

namespace hetra::diffs {

constexpr const char* kConstantResponse = "the response is constant, so there is nothing to fit";

/// Of the fixed coefficients, and of the random effects that the Cholesky solver takes together. Both form
/// dense matrices, whose time is cubic.
constexpr Index kMostCoupledEffects = 20'000;

/// Each row's level of something.
struct Levels {
  std::string name;
  std::vector<std::string> names;
  std::vector<Index> of_row;
};

/// A further grouping factor. Without terms it stands for global terms of which each row has at most one,
/// such as the indicators of a category: its levels are those terms, and a row that has none has the level
/// -1.
struct Factor {
  Levels levels;
  std::vector<std::string> terms{kInterceptName};  ///< that each level has a random effect of
  // NOLINTBEGIN(readability-redundant-member-init): callers may leave them out, even with -Wextra.
  Matrix values = {};              ///< a row of the terms' values for each row; empty for ones
  std::vector<Index> blocks = {};  ///< as in `Structure`, for each term; empty if all are correlated
  // NOLINTEND(readability-redundant-member-init)
  Index place = 0;  ///< of global terms, the number of others that come before these

  [[nodiscard]] bool is_random() const { return !terms.empty(); }
  [[nodiscard]] Index width() const { return is_random() ? std::ssize(terms) : 1; }
  [[nodiscard]] double value(Index row, Index term) const {
    return values.columns() > 0 ? values(row, term) : 1;
  }
};

/// Each list has an entry for each row, or is empty.
struct Observations {
  Matrix rows;  ///< [X Z y]. A binomial response is the share of successes.
  Levels domains;
  // NOLINTBEGIN(readability-redundant-member-init): as above
  std::vector<Factor> factors = {};  ///< the random ones first
  /// Positive. They divide a Gaussian row's noise variance, and multiply any other row's log-likelihood.
  /// Without `trials` they are a binomial row's trials.
  std::vector<double> weights = {};
  std::vector<double> trials = {};
  std::vector<double> offsets = {};
  std::vector<double> times = {};  ///< which let a fit allow for serial correlation
  /// The values of the structure's `dispersion` terms and then of its `zero` terms; empty for ones.
  Matrix nuisance_terms = {};
  // NOLINTEND(readability-redundant-member-init)
};

/// Summaries of a model with further factors, from those of its cells. A cell is the rows that have one level
/// of the domain and of each factor, and its terms must include the factors'. `domains` and `factors` give
/// each cell's levels, and no values.
HETRA_API Summaries from_cells(const Context& context, const Summaries& cells, Terms terms, Levels domains,
                               std::vector<Factor> factors);

/// A model with all its rows, from which it can be fitted again to other responses.
struct ModelFrame {
  Terms terms;
  Structure structure;
  Observations rows;
};

}  // namespace hetra::diffs
