// Exponentials of numbers that are not positive. Knowing the range, they need none of the division and
// special cases of a general exp, which would otherwise rival the distances in cost.
#pragma once

#include <bit>
#include <limits>
#include <numbers>

#include "cpu/simd.hpp"
#include "shared/gaussian.hpp"

namespace hetra::backend::cpu {

template <class T>
constexpr int kMantissa = std::numeric_limits<T>::digits - 1;

/// Adding it rounds to a whole number, and leaves that in the low bits.
template <class T>
constexpr T kRounder = T{1.5} * static_cast<T>(std::uint64_t{1} << kMantissa<T>);

/// The power of two under which a result is 0, with room to be multiplied before it turns denormal and slow.
template <class T>
constexpr T kLowestPower = std::numeric_limits<T>::min_exponent + 11;

/// value 2^n, where n + kRounder is `shifted`.
template <class T>
Vector<T> times_power(Vector<T> value, Vector<T> shifted) {
  using Bits = typename Simd<T>::Bits;
  return std::bit_cast<Vector<T>>(std::bit_cast<Bits>(value) +
                                  (std::bit_cast<Bits>(shifted) << kMantissa<T>));
}

/// exp(min(x, 0)) to a few ulps.
[[gnu::always_inline]] inline Vector<double> exp_of_negative(Vector<double> x) {
  constexpr int kDegree = 12;
  static constexpr auto kTaylor = [] {
    std::array<double, kDegree + 1> terms{1};
    for (int n = 1; n <= kDegree; ++n) terms[n] = terms[n - 1] / n;
    return terms;
  }();
  // x = n ln 2 + r, with ln 2 in two parts so that r is exact.
  const Vector<double> zero{};
  x = x < zero ? x : zero;
  const Vector<double> shifted = x * std::numbers::log2e + kRounder<double>;
  const Vector<double> n = shifted - kRounder<double>;
  const Vector<double> r = x - n * 0x1.62e42fee00000p-1 - n * 0x1.a39ef35793c76p-33;
  Vector<double> series = r * kTaylor[kDegree] + kTaylor[kDegree - 1];
#pragma GCC unroll 16
  for (int power = kDegree - 2; power >= 0; --power) series = series * r + kTaylor[power];
  return n > kLowestPower<double> ? times_power<double>(series, shifted) : zero;
}

/// Vectors that take each step of a polynomial together. One alone would wait on every multiply-add.
template <class T>
struct Bundle {
  static constexpr Index kSize = 4;
  std::array<Vector<T>, kSize> at;

  template <class Make>
  [[gnu::always_inline]] static Bundle of(const Make& make) {
    Bundle bundle;
#pragma GCC unroll 8
    for (Index i = 0; i < kSize; ++i) bundle.at[i] = make(i);
    return bundle;
  }

  Bundle operator*(const Bundle& other) const {
    return of([&](Index i) { return at[i] * other.at[i]; });
  }
  Bundle operator*(T factor) const {
    return of([&](Index i) { return at[i] * factor; });
  }
  Bundle operator+(T term) const {
    return of([&](Index i) { return at[i] + term; });
  }
};

/// Replaces each x by 2^min(x, 0), as accurately as `two_to_fraction`, out to a whole bundle.
template <class T>
[[gnu::flatten, gnu::noinline]] void raise_two(T* values, Index count) {
  const Vector<T> zero{};
  for (const T* end = values + count; values < end; values += Bundle<T>::kSize * kLanes<T>) {
    const auto x = Bundle<T>::of([&](Index i) {
      const Vector<T> value = load(values + i * kLanes<T>);
      return value < zero ? value : zero;
    });
    const Bundle<T> shifted = x + kRounder<T>;
    const auto series =
        two_to_fraction<T>(Bundle<T>::of([&](Index i) { return x.at[i] - (shifted.at[i] - kRounder<T>); }));
#pragma GCC unroll 8
    for (Index i = 0; i < Bundle<T>::kSize; ++i) {
      store(values + i * kLanes<T>,
            x.at[i] > kLowestPower<T> ? times_power<T>(series.at[i], shifted.at[i]) : zero);
    }
  }
}

}  // namespace hetra::backend::cpu
