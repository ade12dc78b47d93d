// The tasks that a fit repeats thousands of times, in register blocks. shared/ defines what each gives.
#pragma once

#include "backend.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cpu {

/// With fewer varying terms, most of a block would be padding.
constexpr int kLeastBlockedTerms = 4;

/// Writes the results for the rows from `begin` up to `end` to the same rows of `out`.
void map_blocked(const ReduceGram& task, Rows<const double> rows, Index begin, Index end, double* out);
void map_blocked(const DomainLikelihood& task, Rows<const double> rows, Index begin, Index end, double* out);

/// Writes the sums over a piece of `members`, or of all rows if that is null.
void sum_blocked(const WeightedGram& task, Rows<const double> rows, const Index* members, const Piece& piece,
                 double* sums);
void sum_blocked(const ScoreSpread& task, Rows<const double> rows, const Index* members, const Piece& piece,
                 double* sums);
void sum_blocked(const MixtureSums& task, Rows<const double> rows, const Index* members, const Piece& piece,
                 double* sums);

}  // namespace hetra::backend::cpu
