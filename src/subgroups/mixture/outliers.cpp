#include "subgroups/mixture/outliers.hpp"

#include <algorithm>
#include <cmath>

#include "numerics/distributions.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// The chance that normal data have any outlier, which Bonferroni's rule shares out among the domains.
constexpr double kFalseAlarm = 0.01;
// Medians come from so many domains, since every rank needs their values.
constexpr Index kDomainsForMedians = 4000;

/// The mean square above which a domain is far noisier than the others: `z` robust standard deviations on a
/// log scale.
double noise_fence(std::vector<double> mean_squares, double z) {
  if (mean_squares.empty()) return HUGE_VAL;
  const double typical = median(mean_squares);
  for (double& value : mean_squares) value = std::abs(std::log(value / typical));
  // 1.4826 makes the median absolute deviation a standard deviation. Three times the typical noise is never
  // remarkable, however alike the others are.
  return typical * std::max(9.0, std::exp(z * 1.4826 * median(mean_squares)));
}

}  // namespace

std::vector<bool> find_outliers(const ReducedDomains& domains, std::span<const double> distances,
                                const Residuals& residuals, const Noise& noise) {
  const double chance = kFalseAlarm / static_cast<double>(domains.size());
  std::vector<double> medians{1};
  std::vector<double> fences{HUGE_VAL};
  for (Index rank = 1; rank <= domains.varying(); ++rank) {
    medians.push_back(chi_square_upper_quantile(static_cast<double>(rank), 0.5));
    fences.push_back(chi_square_upper_quantile(static_cast<double>(rank), chance));
  }
  const auto rank_of = [&](std::size_t i) { return static_cast<std::size_t>(residuals.ranks[i]); };
  // A few wild domains make the tails heavy and so the scale small. The median brings it back to the others'.
  std::vector<double> ratios;
  std::vector<double> mean_squares;
  for (const Index i : domains.set().sample(domains.ranks(), kDomainsForMedians, 0).chosen) {
    ratios.push_back(distances[i] / medians[rank_of(i)]);
    if (residuals.squares[i] > 0)
      mean_squares.push_back(residuals.squares[i] / residuals.degrees_of_freedom[i]);
  }
  const double scale = std::max(1.0, median(joined(domains.ranks(), ratios)));
  const double noisiest = noise.degrees_of_freedom > 0 ? noise_fence(joined(domains.ranks(), mean_squares),
                                                                     normal_upper_quantile(chance))
                                                       : HUGE_VAL;

  std::vector<bool> is_outlier(distances.size());
  for (std::size_t i = 0; i < distances.size(); ++i) {
    const double degrees_of_freedom = residuals.degrees_of_freedom[i];
    is_outlier[i] = distances[i] > scale * fences[rank_of(i)] ||
                    (degrees_of_freedom > 0 && residuals.squares[i] > noisiest * degrees_of_freedom);
  }
  return is_outlier;
}

}  // namespace hetra::diffs
