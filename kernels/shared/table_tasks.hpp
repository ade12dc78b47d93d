// Passes over a table where it lies. A task's operator() does one item (i, j) of a grid, and items write to
// separate places. For those that reduce, i is a chunk of rows, and the host combines the chunks.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "shared/item_team.hpp"

namespace hetra::backend {

/// A matrix of any layout, with its rows and columns picked by number.
template <class T>
struct Picked {
  const T* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 1;
  const Index* rows = nullptr;     ///< null stands for 0, 1, 2, ...
  const Index* columns = nullptr;  ///< likewise
  const float* narrow = nullptr;   ///< if set, the values are there instead

  HETRA_HOST_DEVICE T operator()(Index i, Index j) const {
    const Index at =
        (rows != nullptr ? rows[i] : i) * row_stride + (columns != nullptr ? columns[j] : j) * column_stride;
    return narrow != nullptr ? narrow[at] : data[at];
  }
};

struct Chunks {
  Index rows = 0;
  Index length = 256;

  [[nodiscard]] HETRA_HOST_DEVICE Index size() const { return ceil_div(rows, length); }
  [[nodiscard]] HETRA_HOST_DEVICE Index begin(Index chunk) const { return chunk * length; }
  [[nodiscard]] HETRA_HOST_DEVICE Index end(Index chunk) const {
    return begin(chunk + 1) < rows ? begin(chunk + 1) : rows;
  }
};

HETRA_HOST_DEVICE double clamped(double value, double low, double high) {
  return value < low ? low : (value > high ? high : value);
}

/// Rows x columns, less each column's origin.
template <class T>
struct CopyCells {
  Picked<T> source;
  Rows<T> out;
  const T* origin = nullptr;  ///< null stands for zeros

  HETRA_HOST_DEVICE void operator()(Index i, Index j) const {
    out[i][j] = origin != nullptr ? source(i, j) - origin[j] : source(i, j);
  }
};

/// Chunks x columns: the first row whose value is past the limit, or is NaN where that is refused; else -1.
template <class T>
struct FindInvalid {
  Picked<T> source;
  Chunks chunks;
  double limit;
  bool allows_missing;
  Rows<Index> out;

  [[nodiscard]] Index list_length() const { return chunks.length; }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index chunk, Index j) const {
    const auto is_invalid = [&](Index i) {
      const double size = std::fabs(static_cast<double>(source(i, j)));
      return allows_missing ? size > limit : !(size <= limit);
    };
    const bool has_any = team.any(chunks.begin(chunk), chunks.end(chunk), is_invalid);
    team.once([&] {
      Index first = has_any ? chunks.begin(chunk) : -1;
      while (has_any && !is_invalid(first)) ++first;
      out[chunk][j] = first;
    });
  }
};

/// Chunks x columns, each with 2 k + 1 results: the k least values, the k least of their negatives, and the
/// number that are present. Infinity fills what is left.
struct FindExtremes {
  Picked<double> source;
  Chunks chunks;
  Index k;
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index chunk, Index j) const {
    double* own = out[chunk] + j * (2 * k + 1);
    for (Index at = 0; at < 2 * k; ++at) own[at] = HUGE_VAL;
    double present = 0;
    for (Index i = chunks.begin(chunk); i < chunks.end(chunk); ++i) {
      const double value = source(i, j);
      if (std::isnan(value)) continue;
      ++present;
      if (value < own[0]) replace_largest(own, value);
      if (-value < own[k]) replace_largest(own + k, -value);
    }
    own[2 * k] = present;
  }

  HETRA_HOST_DEVICE void replace_largest(double* heap, double value) const {
    Index at = 0;
    for (Index child = 1; child < k; child = 2 * at + 1) {
      if (child + 1 < k && heap[child + 1] > heap[child]) ++child;
      if (heap[child] <= value) break;
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = value;
  }
};

/// Chunks x columns, each with 2 results: the sum of t^power in 64-bit fixed point, as its high and low 32
/// bits. t in [-1, 1] is the clamped value about `centre`, over high - low. Whole numbers add up exactly, so
/// the total does not depend on the order of the rows or on who holds them.
struct SumPowers {
  static constexpr double kUnit = 4'294'967'296.0;

  Picked<double> source;
  Chunks chunks;
  const double *low, *high, *centre;
  int power;  ///< 1, 2 or 4
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index chunk, Index j) const {
    Index upper = 0;
    Index lower = 0;
    const double range = high[j] - low[j];
    for (Index i = chunks.begin(chunk); range > 0 && i < chunks.end(chunk); ++i) {
      if (std::isnan(source(i, j))) continue;
      double term = (clamped(source(i, j), low[j], high[j]) - centre[j]) / range;
      if (power >= 2) term *= term;
      if (power == 4) term *= term;
      const auto whole = static_cast<Index>(term * kUnit);
      upper += whole;
      lower += static_cast<Index>((term * kUnit - static_cast<double>(whole)) * kUnit);
    }
    out[chunk][2 * j] = static_cast<double>(upper);
    out[chunk][2 * j + 1] = static_cast<double>(lower);
  }
};

/// Chunks x columns: the sum of the rows, times their weights if there are any. With `starts`, those bound
/// the chunks.
struct SumRows {
  Rows<const double> rows;
  Chunks chunks;
  const Index* starts;
  const double* weights;
  Rows<double> out;

  [[nodiscard]] HETRA_HOST_DEVICE Index begin(Index chunk) const {
    return starts != nullptr ? starts[chunk] : chunks.begin(chunk);
  }
  [[nodiscard]] HETRA_HOST_DEVICE Index end(Index chunk) const {
    return starts != nullptr ? starts[chunk + 1] : chunks.end(chunk);
  }

  [[nodiscard]] Index list_length() const {
    return starts != nullptr ? rows.count / out.count : chunks.length;
  }

  template <class Team>
  HETRA_HOST_DEVICE void operator()(Team team, Index chunk, Index j) const {
    const double sum = team.sum(begin(chunk), end(chunk),
                                [&](Index i) { return (weights != nullptr ? weights[i] : 1) * rows[i][j]; });
    team.once([&] { out[chunk][j] = sum; });
  }
};

/// Rows x columns: (value - mean) / scale. A scale of 0 gives 0, and a missing cell stays NaN.
struct ScaleCells {
  Picked<double> source;
  const double *mean, *scale;
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index i, Index j) const {
    out[i][j] = scale[j] > 0 ? (source(i, j) - mean[j]) / scale[j] : 0 * source(i, j);
  }
};

/// Rows x 1: a number in [0, 1) that looks random, follows from the row alone, and barely moves with its
/// rounding. It is the fractional part of a projection.
struct RowKeys {
  Picked<double> source;
  const double *mean, *direction;
  Index width;
  double* out;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    // Rows at the mean must not fall on the seam between 0 and 1.
    double total = 0.3183;
    for (Index j = 0; j < width; ++j) {
      const double value = source(i, j);
      total += std::isnan(value) ? 1 / (2.718 + static_cast<double>(j)) : (value - mean[j]) * direction[j];
    }
    out[i] = std::isfinite(total) ? total - std::floor(total) : 0;
  }
};

/// Rows x 1: a hash of the row's exact values. Zeros and the order of the columns
/// do not count, since categories gain columns while a table is read.
struct HashRows {
  Picked<double> source;
  Index width;
  std::uint64_t* hashes;  ///< or null, for only what is left of each after dividing it by `lots`
  std::uint8_t* remainders = nullptr;
  std::uint64_t lots = 1;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    std::uint64_t sum = 0;
    for (Index j = 0; j < width; ++j) {
      const double value = source(i, j) + 0.0;  // -0 becomes 0
      std::uint64_t bits = 0;
      memcpy(&bits, &value, sizeof bits);
      sum += scrambled(bits);
    }
    if (hashes != nullptr) {
      hashes[i] = scrambled(sum);
    } else {
      remainders[i] = static_cast<std::uint8_t>(scrambled(sum) % lots);
    }
  }

  HETRA_HOST_DEVICE static std::uint64_t scrambled(std::uint64_t word) {
    word = (word ^ (word >> 32)) * 0x9e3779b97f4a7c15;
    return word ^ (word >> 29);
  }
};

/// Rows x 1: each missing cell takes the value of the centre that is nearest in the row's other cells.
struct FillMissing {
  Rows<double> rows;
  Rows<const double> centres;

  HETRA_HOST_DEVICE void operator()(Index i, Index /*one*/) const {
    double* row = rows[i];
    bool is_whole = true;
    for (Index j = 0; j < rows.width; ++j) is_whole = is_whole && !std::isnan(row[j]);
    if (is_whole) return;
    Index nearest = 0;
    double least = HUGE_VAL;
    for (Index c = 0; c < centres.count; ++c) {
      double distance = 0;
      for (Index j = 0; j < rows.width; ++j)
        distance += std::isnan(row[j]) ? 0 : (row[j] - centres[c][j]) * (row[j] - centres[c][j]);
      if (distance < least) nearest = c;
      if (distance < least) least = distance;
    }
    for (Index j = 0; j < rows.width; ++j) row[j] = std::isnan(row[j]) ? centres[nearest][j] : row[j];
  }
};

/// Chunks x columns, each with a result for every point: the sum of squares of its rows' clamped values
/// about it. Missing cells add nothing.
struct SumMisses {
  Rows<const double> rows, points;
  Chunks chunks;
  const Index* point_of;
  const double *low, *high;
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index chunk, Index j) const {
    double* own = out[chunk] + j * points.count;
    for (Index p = 0; p < points.count; ++p) own[p] = 0;
    for (Index i = chunks.begin(chunk); i < chunks.end(chunk); ++i) {
      const double miss = clamped(rows[i][j], low[j], high[j]) - points[point_of[i]][j];
      if (!std::isnan(miss)) own[point_of[i]] += miss * miss;
    }
  }
};

/// Chunks x probes, each with 4 results: the least positive squared distance to a row, the first row at that
/// distance, the number of rows that equal the probe, and the first of those. Distances are taken directly,
/// so they depend on the two alone.
struct FindNeighbours {
  Rows<const double> rows, probes;
  Chunks chunks;
  Rows<double> out;

  HETRA_HOST_DEVICE void operator()(Index chunk, Index p) const {
    double* own = out[chunk] + 4 * p;
    own[0] = HUGE_VAL;
    own[1] = own[2] = own[3] = 0;
    for (Index i = chunks.begin(chunk); i < chunks.end(chunk); ++i) {
      const double distance = distance_below(rows[i], probes[p], own[0]);
      if (distance == 0 && ++own[2] == 1) own[3] = static_cast<double>(i);
      if (distance == 0 || distance >= own[0]) continue;
      own[0] = distance;
      own[1] = static_cast<double>(i);
    }
  }

  /// |a - b|^2, or any value of at least `bound` once it is clear that it reaches that.
  HETRA_HOST_DEVICE double distance_below(const double* a, const double* b, double bound) const {
    constexpr Index kLanes = 8;
    constexpr Index kStride = 4 * kLanes;
    double total = 0;
    Index k = 0;
    for (; k + kStride <= rows.width && total < bound; k += kStride) {
      double lanes[kLanes] = {};
      for (Index at = k; at < k + kStride; at += kLanes) {
        for (Index l = 0; l < kLanes; ++l) lanes[l] += (a[at + l] - b[at + l]) * (a[at + l] - b[at + l]);
      }
      total +=
          ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
    }
    if (total >= bound) return total;
    for (; k < rows.width; ++k) total += (a[k] - b[k]) * (a[k] - b[k]);
    return total;
  }
};

/// Rows x columns, times a factor, in single precision. An outlier is pulled in far enough for its square to
/// be finite, and stays out of a kernel's reach.
struct NarrowCells {
  Rows<const double> source;
  double factor;
  float* out;

  HETRA_HOST_DEVICE void operator()(Index i, Index j) const {
    out[i * source.width + j] = static_cast<float>(clamped(source[i][j] * factor, -1e6, 1e6));
  }
};

}  // namespace hetra::backend
