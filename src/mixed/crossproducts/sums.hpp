// What `Summaries` holds, as the fits read it.
#pragma once

#include <string>
#include <vector>

#include "hetra/mixed.hpp"
#include "mixed/crossproducts/folds.hpp"
#include "mixed/crossproducts/row_sample.hpp"

namespace hetra::diffs {

struct Sums {
  Terms terms;
  std::vector<std::string> names;
  std::vector<Index> rows;
  Matrix grams;  ///< lower triangles, row by row. They and the folds are of the centred columns.
  Centring centring;
  Folds folds;
  Structure structure;
  /// For each domain, of its rows' covariance over the noise variance; empty for plain rows.
  std::vector<double> log_determinants;
  Index intercept = -1;  ///< the term that is known to have been a column of ones
  /// As they came, if the plan keeps them. Their domains are numbered as here, and have no names of their
  /// own.
  Observations kept;
  bool has_made_up_rows = false;  ///< the kept ones only have the sums of the true ones
  /// Of a working model, which is fitted as a linear one: how many parameters were estimated to make it.
  std::optional<Index> hidden_parameters;
  RowSample sample;  ///< of the rows that this rank read, in a direct model

  [[nodiscard]] const FamilyTraits& family() const { return traits_of(structure.family); }
  [[nodiscard]] Index size() const { return std::ssize(names); }
  [[nodiscard]] Index global() const { return std::ssize(terms.global); }
  [[nodiscard]] Index varying() const { return std::ssize(terms.varying); }
  [[nodiscard]] Index width() const { return terms.size() + 1; }
  [[nodiscard]] Index gram_size() const { return width() * (width() + 1) / 2; }

  /// A domain's whole Gram matrix, with its columns centred in this way.
  [[nodiscard]] std::vector<double> square(Index domain, const Centring& wanted) const;
  void add_square(Index domain, std::span<const double> gram);
  /// The term that is a column of ones, or -1. `total` is the square Gram matrix of so many rows.
  [[nodiscard]] Index ones(const double* total, Index count) const;
};

}  // namespace hetra::diffs
