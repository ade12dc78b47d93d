#include "numerics/discrete_gaussian.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "hetra/error.hpp"

namespace hetra {

// At any order a > 1, rho gives delta = exp((a - 1)(a rho - epsilon)) (1 - 1/a)^a / (a - 1). Each order is a
// valid bound, so a grid of them errs on the safe side.
double concentrated_budget(double epsilon, double delta) {
  double best = 0;
  for (int step = -400; step <= 1200; ++step) {
    const double excess = std::exp2(step / 64.0);
    const double order = 1 + excess;
    const double room = std::log(delta) + std::log(excess) - order * std::log1p(-1 / order);
    best = std::max(best, (epsilon + room / excess) / order);
  }
  return best;
}

std::uint64_t noise_variance(double squared_sensitivity, double rho) {
  const double variance = std::ceil(squared_sensitivity / (2 * rho));
  if (!(variance <= 0x1p54)) throw InvalidArgument("epsilon is too small: the noise would drown everything");
  return std::max<std::uint64_t>(1, static_cast<std::uint64_t>(variance));
}

std::uint64_t DiscreteGaussian::word() {
  constexpr std::size_t kWordsInCall = 32;  // the most that getentropy gives
  if (words_.empty()) {
    words_.resize(kWordsInCall);
    if (getentropy(words_.data(), kWordsInCall * sizeof(std::uint64_t)) != 0)
      throw DataError("the system gives no random numbers, which privacy needs");
  }
  const std::uint64_t next = words_.back();
  words_.pop_back();
  return next;
}

DiscreteGaussian::Wide DiscreteGaussian::below(Wide count) {
  const Wide biased = (0 - count) % count;
  while (true) {
    const Wide high = word();
    if (const Wide drawn = high << 64 | word(); drawn >= biased) return drawn % count;
  }
}

// For x <= 1, trials with the chances x, x/2, x/3, ... first fail at an odd one with the chance exp(-x).
bool DiscreteGaussian::survives(Wide numerator, Wide denominator) {
  while (true) {
    const Wide part = std::min(numerator, denominator);
    Wide trial = 1;
    while (below(denominator) < part && below(trial) == 0) ++trial;
    numerator -= part;
    if (trial % 2 == 0 || numerator == 0) return trial % 2 == 1;
  }
}

// k has a chance in proportion to exp(-|k| / scale).
std::int64_t DiscreteGaussian::laplace(std::uint64_t scale) {
  while (true) {
    auto size = static_cast<std::int64_t>(below(scale));
    if (!survives(size, scale)) continue;
    while (survives(1, 1)) size += static_cast<std::int64_t>(scale);
    const bool is_negative = word() % 2 == 1;
    if (size > 0 || !is_negative) return is_negative ? -size : size;
  }
}

// A Laplace draw y of scale t is kept with the chance exp(-(|y| - variance / t)^2 / (2 variance)).
std::int64_t DiscreteGaussian::operator()(std::uint64_t variance) {
  const auto scale = static_cast<std::uint64_t>(std::sqrt(static_cast<double>(variance))) + 1;
  while (true) {
    const std::int64_t drawn = laplace(scale);
    const Wide product = static_cast<Wide>(std::abs(drawn)) * scale;
    const Wide gap = product > variance ? product - variance : variance - product;
    // A gap whose square would overflow is kept with a chance below exp(-500000).
    if (gap >> 64 == 0 && survives(gap * gap, Wide{2} * variance * scale * scale)) return drawn;
  }
}

}  // namespace hetra
