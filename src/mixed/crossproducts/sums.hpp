// What `Summaries` holds, as the fits read it.
#pragma once

#include <string>
#include <vector>

#include "hetra/diffs.hpp"
#include "mixed/crossproducts/folds.hpp"

namespace hetra::diffs {

struct Sums {
  Terms terms;
  std::vector<std::string> names;
  std::vector<Index> rows;
  Matrix grams;  ///< lower triangles, row by row. They and the folds are of the centred columns.
  Centring centring;
  Folds folds;
  /// For each domain its rows [time X Z y] as they came; empty if the rows have no times.
  std::vector<Matrix> series;

  // Of rows whose serial correlation has been removed, or that are scaled by the roots of their weights.
  /// For each domain, of its rows' covariance over the noise variance; empty for plain rows.
  std::vector<double> log_determinants;
  Index intercept = -1;  ///< among the varying terms, the one that was a column of ones
  bool is_weighted = false;
  bool has_unit_noise = false;  ///< as the reweighted rows of a binomial or Poisson model have

  [[nodiscard]] Index size() const { return std::ssize(names); }
  [[nodiscard]] Index global() const { return std::ssize(terms.global); }
  [[nodiscard]] Index varying() const { return std::ssize(terms.varying); }
  [[nodiscard]] Index width() const { return terms.size() + 1; }
  [[nodiscard]] Index gram_size() const { return width() * (width() + 1) / 2; }

  /// A domain's whole Gram matrix, with its columns centred in this way.
  [[nodiscard]] std::vector<double> square(Index domain, const Centring& wanted) const;
  void add_square(Index domain, std::span<const double> gram);
};

}  // namespace hetra::diffs
