#include "diffs/outliers.hpp"

#include <algorithm>

#include "diffs/distributions.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// The chance that normal data have any outlier, which Bonferroni's rule shares out among the domains.
constexpr double kFalseAlarm = 0.01;

}  // namespace

std::vector<bool> find_outliers(const ReducedDomains& domains, std::span<const double> distances,
                                const Residuals& residuals, const Noise& noise) {
  const double chance = kFalseAlarm / static_cast<double>(domains.size());
  std::vector<double> medians{1};
  std::vector<double> fences{HUGE_VAL};
  for (Index rank = 1; rank <= domains.varying(); ++rank) {
    medians.push_back(chi_square_upper_quantile(rank, 0.5));
    fences.push_back(chi_square_upper_quantile(rank, chance));
  }
  const auto rank_of = [&](std::size_t i) { return static_cast<std::size_t>(residuals.ranks[i]); };
  // A few wild domains make the tails heavy and so the scale small. The median brings it back to the others'.
  std::vector<double> ratios(distances.size());
  for (std::size_t i = 0; i < distances.size(); ++i) ratios[i] = distances[i] / medians[rank_of(i)];
  const double scale = std::max(1.0, median(joined(domains.ranks(), ratios)));
  const double noisiest =
      noise.freedom > 0 ? noise_fence(domains.ranks(), residuals, normal_upper_quantile(chance)) : HUGE_VAL;

  std::vector<bool> is_outlier(distances.size());
  for (std::size_t i = 0; i < distances.size(); ++i) {
    const double freedom = residuals.freedom[i];
    is_outlier[i] = distances[i] > scale * fences[rank_of(i)] ||
                    (freedom > 0 && residuals.squares[i] > noisiest * freedom);
  }
  return is_outlier;
}

}  // namespace hetra::diffs
