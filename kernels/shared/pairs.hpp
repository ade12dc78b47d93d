#pragma once

#include "shared/rows.hpp"

namespace hetra::backend {

HETRA_HOST_DEVICE constexpr Index pair_count(Index items) { return items * (items - 1) / 2; }

/// Where pair i < j stands when the upper triangle is stored row by row, as in SciPy's pdist.
HETRA_HOST_DEVICE constexpr Index pair_index(Index i, Index j, Index items) {
  return i * (2 * items - i - 3) / 2 + j - 1;
}

/// How many pairs i < j have i < `leading`.
HETRA_HOST_DEVICE constexpr Index leading_pair_count(Index leading, Index items) {
  return pair_count(items) - pair_count(items - leading);
}

/// Where row i starts when a lower triangle is stored row by row with its diagonal.
HETRA_HOST_DEVICE constexpr int triangle(int i) { return i * (i + 1) / 2; }

/// Where entry (i, j) of a symmetric matrix stands in that triangle.
HETRA_HOST_DEVICE constexpr int symmetric(int i, int j) { return i >= j ? triangle(i) + j : triangle(j) + i; }

/// A domain's record is the lower triangle of its covariance, followed by its estimate.
HETRA_HOST_DEVICE constexpr int record_size(int q) { return triangle(q) + q; }

HETRA_HOST_DEVICE void write_record(const double* estimate, const double* covariance, int q, double* record,
                                    Index stride) {
  for (int i = 0; i < q; ++i) {
    for (int j = 0; j <= i; ++j) record[(triangle(i) + j) * stride] = covariance[i * q + j];
    record[(triangle(q) + i) * stride] = estimate[i];
  }
}

/// t' S^-1 t by LDL', for a record of S and t. The record is overwritten, with 1 / D on its diagonal.
/// Value is a number on the device and one pair to each vector lane on the host.
template <class Value>
HETRA_HOST_DEVICE Value eliminate_record(Value* record, int q) {
  // Row i first becomes L_ij D_j. The vector t is row q, and the result is what its pivot would lose.
  const auto eliminate_row = [record](int i) {
    Value* row = record + triangle(i);
    HETRA_DEVICE_UNROLL
    for (int j = 1; j < i; ++j) {
      Value entry = row[j];
      HETRA_DEVICE_UNROLL
      for (int k = 0; k < j; ++k) entry -= row[k] * record[triangle(j) + k];
      row[j] = entry;
    }
    Value explained(0.0);
    HETRA_DEVICE_UNROLL
    for (int k = 0; k < i; ++k) {
      const Value factor = row[k] * record[triangle(k) + k];
      explained += factor * row[k];
      row[k] = factor;
    }
    return explained;
  };
  HETRA_DEVICE_UNROLL
  for (int i = 0; i < q; ++i) {
    const Value explained = eliminate_row(i);
    record[triangle(i) + i] = 1.0 / (record[triangle(i) + i] - explained);
  }
  return eliminate_row(q);
}

}  // namespace hetra::backend
