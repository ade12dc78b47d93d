#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "io/row_source.hpp"

namespace hetra::io {

struct ValueRange {
  double low = HUGE_VAL, high = -HUGE_VAL;

  void add(const ValueRange& other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
};

/// Writes `count` > 0 of a frame's rows from `first` on to `out`, one after the other, and gives each
/// column's range. A null column is all ones. Gives nothing unless every cell is a finite number.
std::optional<std::vector<ValueRange>> gather_columns(std::span<const Frame::Column* const> columns,
                                                      Index first, Index count, double* out, int threads);

}  // namespace hetra::io
