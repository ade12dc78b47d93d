// A Gram matrix of columns with large offsets, such as years, holds their variation only in its last digits.
// So such columns are summed as differences from an origin o. With a column of ones among the terms that is
// the same model: only the intercept changes, by o_y - o'c for the coefficients c.
#pragma once

#include <span>
#include <vector>

#include "core/staging.hpp"
#include "hetra/communicator.hpp"
#include "hetra/diffs.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

/// Chooses origins while rows go by. A column starts with its first value, and goes back to zero for good
/// once a value is not within half of that. So no value is ever farther from the origin than from zero.
class Origins {
 public:
  /// Takes in rows [X Z y], which lie in that back end's memory.
  template <class T>
  void observe(backend::Backend& home, BasicMatrixView<T> rows);
  /// For sums whose rows cannot be looked at.
  void give_up();
  /// Column k was column source[k], or is new if that is -1.
  void rearrange(std::span<const Index> source);
  /// Takes in rows that were summed with this centring.
  void include(const Centring& centring);
  /// Collective. Keeps only what holds for the rows of all ranks.
  void agree(Communicator& ranks);

  /// Varying columns can only be centred on a varying intercept, since the effects must absorb the change.
  [[nodiscard]] Centring centring(Index global_terms, bool centres_response) const;

 private:
  void include(const std::vector<double>& origin);
  void keep_what_suits(backend::Backend& home, const Source<>& rows);

  bool has_seen_rows_ = false;
  std::vector<double> origin_;  ///< 1 marks a column of ones; empty once nothing is centred
};

/// Moves a Gram matrix of [X Z y] from one centring to another.
void recentre(std::span<double> gram, const Centring& from, const Centring& to);

/// The matrix that takes centred varying coefficients to raw ones, leaving aside the other columns' origins.
Dense effects_to_raw(const Centring& centring, Index global_terms, Index varying_terms);
/// Its inverse.
Dense effects_to_centred(const Centring& centring, Index global_terms, Index varying_terms);

/// Turns the coefficients of all terms from centred to raw.
void uncentre(std::span<double> coefficients, const Centring& centring);
Regression uncentred(Regression regression, const Centring& centring);

}  // namespace hetra::diffs
