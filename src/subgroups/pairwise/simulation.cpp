#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/job.hpp"
#include "hetra/diffs.hpp"
#include "support/random.hpp"

namespace hetra::diffs {
namespace {

std::vector<std::string> numbered(const std::string& prefix, Index count) {
  std::vector<std::string> names(count, prefix);
  for (Index k = 0; k < count; ++k) names[k] += std::to_string(k);
  return names;
}

/// Column k is S evenly spaced values on [-S^1.4 / 2, S^1.4 / 2], plus 1 if S is odd, rotated down k places.
Matrix subgroup_centres(Index subgroups, Index varying, double separation) {
  const double length = std::pow(static_cast<double>(subgroups), 1.4);
  const double spacing = length / static_cast<double>(std::max<Index>(subgroups - 1, 1));
  const double lowest = static_cast<double>(subgroups % 2) - length / 2;
  Matrix centres(subgroups, varying);
  for (Index s = 0; s < subgroups; ++s) {
    for (Index k = 0; k < varying; ++k)
      centres((s + k) % subgroups, k) = separation * (lowest + spacing * static_cast<double>(s));
  }
  return centres;
}

}  // namespace

void SimulationOptions::validate() const {
  require(rows > 0 && varying > 0 && subgroups > 0,
          "rows, varying terms and subgroups must each number at least 1");
  require(is_nonnegative(separation), "the separation must not be negative");
  require(global >= 0, "the number of global terms must not be negative");
  require(domains >= subgroups, "there must be at least as many domains as subgroups");
  require(is_nonnegative(noise_variance) && is_nonnegative(effect_variance),
          "variances must not be negative");
}

Simulation simulate(const SimulationOptions& options) {
  options.validate();
  const double width = size_product(options.global) + size_product(options.varying);
  require_memory(8 * (size_product(options.domains) +
                      width * (size_product(options.rows) + size_product(options.subgroups))),
                 "this simulation");
  Simulation simulation{.options = options,
                        .terms = {numbered("x", options.global), numbered("z", options.varying)},
                        .centres = subgroup_centres(options.subgroups, options.varying, options.separation)};
  Random random = random_stream(options.seed, 0);
  for (Index k = 0; k < options.global; ++k) simulation.global.push_back(uniform(random, -2, 2));
  // Every subgroup gets one domain, and the rest are spread at random.
  for (Index i = 0; i < options.domains; ++i)
    simulation.subgroup_of.push_back(
        i < options.subgroups ? i : static_cast<Index>(uniform_below(random, options.subgroups)));
  shuffle_items(simulation.subgroup_of, random);
  return simulation;
}

Matrix Simulation::rows(Index domain) const {
  require(domain >= 0 && domain < std::ssize(subgroup_of), "there is no domain with that number");
  Random random = random_stream(options.seed, domain + 1);
  Normal normal;
  std::vector<double> coefficients = global;
  for (const double centre : centres.row(subgroup_of[domain])) {
    coefficients.push_back(centre + std::sqrt(options.effect_variance) * normal(random));
  }
  const Index width = std::ssize(coefficients);
  Matrix values(options.rows, width + 1);
  for (Index i = 0; i < options.rows; ++i) {
    // The terms have variance 1 and correlation 0.3.
    const double common = std::sqrt(0.3) * normal(random);
    values(i, width) = std::sqrt(options.noise_variance) * normal(random);
    for (Index k = 0; k < width; ++k) {
      values(i, k) = common + std::sqrt(0.7) * normal(random);
      values(i, width) += coefficients[k] * values(i, k);
    }
  }
  return values;
}

}  // namespace hetra::diffs
