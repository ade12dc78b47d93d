#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "cpu/lanes.hpp"
#include "shared/jet.hpp"

namespace hetra::backend::test {
namespace {

TEST(Jets, TheNormalDistributionKeepsItsDigitsInBothTails) {
  for (int step = -1400; step <= 350; ++step) {
    const double z = step / 10.0;
    const long double tail = std::erfc(std::fabs(z) / std::numbers::sqrt2_v<long double>) / 2;
    const long double expected = z > 0 ? std::log1p(-tail) : std::log(tail);
    const long double hazard =
        std::exp(-0.5L * z * z - expected) / std::sqrt(2 * std::numbers::pi_v<long double>);
    const Jet found = log_normal_below(Jet{z, 1});
    // The density's exponent is rounded: above the mean in the jet, and below it in the expected value alone.
    const double tolerance = 2e-15 + (z > 0 ? 2e-16 : 2e-19) * z * z;
    EXPECT_NEAR(static_cast<double>(found.value / expected), 1, tolerance) << z;
    EXPECT_NEAR(static_cast<double>(found.first / hazard), 1, tolerance) << z;
  }
}

TEST(Jets, StirlingsErrorIsThatOfLogGamma) {
  for (const long double x : {1e-6L, 0.3L, 1.0L, 4.5L, 9.99L, 10.0L, 37.0L}) {
    const long double expected = std::lgamma(x) - ((x - 0.5L) * std::log(x) - x + kLogRootTwoPi);
    EXPECT_NEAR(stirling_error(Jet{static_cast<double>(x)}).value, static_cast<double>(expected), 2e-14) << x;
  }
}

TEST(Jets, AComplementInLanesKeepsItsDigitsNearZeroAndOne) {
  for (int step = -120; step <= 26; ++step) {
    const double x = -std::pow(10.0, step / 10.0);
    const long double share = std::exp(static_cast<long double>(x));
    const long double expected =
        x < -1 ? std::log1p(-share) : std::log(-std::expm1(static_cast<long double>(x)));
    const auto found = log_complement(BasicJet<cpu::VectorMath>{cpu::Lanes{} + x});
    EXPECT_NEAR(static_cast<double>(found.value[0] / expected), 1, 2e-15) << x;
  }
}

}  // namespace
}  // namespace hetra::backend::test
