#pragma once

#include "shared/rows.hpp"

namespace hetra::backend {

/// Coordinate k of the origin about which |x - y|^2 is expanded as |x|^2 + |y|^2 - 2 x.y; an offset of 1e4
/// ruins the plain expansion. The median of three points needs no reduction and survives one outlier.
template <class T>
HETRA_HOST_DEVICE T expansion_origin(Rows<const T> points, Index k) {
  const T first = points[0][k];
  const T middle = points[points.count / 2][k];
  const T last = points[points.count - 1][k];
  const T low = first < last ? first : last;
  const T high = first < last ? last : first;
  if (middle < low) return low;
  return middle > high ? high : middle;
}

/// 2^r for |r| <= 1/2, by Chebyshev interpolation: within 6e-16 in double and 3e-7 in float, and exact at 0.
/// Value is T, or a vector of them.
template <class T, class Value>
HETRA_HOST_DEVICE Value two_to_fraction(Value r) {
  if constexpr (sizeof(T) == sizeof(float)) {
    Value series = r * 1.33813025e-3F + 9.66636852e-3F;
    series = series * r + 5.55038101e-2F;
    series = series * r + 2.40223490e-1F;
    series = series * r + 6.93147181e-1F;
    return series * r + 1;
  } else {
    Value series = r * 7.070977866508138e-9 + 1.0205905413765595e-7;
    series = series * r + 1.3215451633221434e-6;
    series = series * r + 1.5252672924850737e-5;
    series = series * r + 1.5403530424776529e-4;
    series = series * r + 1.3333558200794592e-3;
    series = series * r + 9.618129107618665e-3;
    series = series * r + 5.550410866465167e-2;
    series = series * r + 2.4022650695910075e-1;
    series = series * r + 6.931471805599462e-1;
    return series * r + 1;
  }
}

/// |x - y|^2 without the expansion, so that equal rows give exactly zero.
HETRA_HOST_DEVICE double squared_distance(const double* x, const double* y, Index width) {
  double total = 0;
#if defined(_OPENMP) && !defined(__CUDACC__)
#pragma omp simd reduction(+ : total)
#endif
  for (Index k = 0; k < width; ++k) total += (x[k] - y[k]) * (x[k] - y[k]);
  return total;
}

}  // namespace hetra::backend
