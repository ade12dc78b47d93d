// An order of all ranks' rows that looks random and follows from their values alone. Samples and ties go by
// it, so neither the order in which rows came nor the rank that holds them has a say.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hetra/communicator.hpp"
#include "support/random.hpp"

namespace hetra::learnware {

/// One rank's part of some rows, in that order.
struct RowOrder {
  std::vector<Index> numbers;       ///< in the rank's table
  std::vector<std::uint64_t> keys;  ///< rising; those of different ranks differ
  std::vector<Index> places;        ///< among all ranks' parts; only in a sample
  Index total = 0;                  ///< on all ranks
};

/// `fractions` has a number in [0, 1) for each of this rank's rows.
RowOrder order_rows(Communicator& ranks, std::span<const double> fractions);

/// Up to `count` rows at even steps through the order, which gives repeated rows their due share.
RowOrder sample_rows(Communicator& ranks, const RowOrder& all, Index count, Random& random);

}  // namespace hetra::learnware
