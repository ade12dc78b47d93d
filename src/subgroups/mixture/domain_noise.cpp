#include "subgroups/mixture/domain_noise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// The likelihood is flat enough in d for a grid. At 100, the variances differ by a seventh.
constexpr std::array kPriorFreedoms{2.0, 3.0, 4.0, 6.0, 9.0, 14.0, 22.0, 35.0, 60.0, 100.0};

/// A sum of squares and its degrees of freedom.
using Squares = std::pair<double, double>;

/// Of all ranks' domains that have any, in an order that the ranks do not change.
std::vector<Squares> all_squares(Communicator& ranks, const Residuals& residuals) {
  const auto squares = joined(ranks, residuals.squares);
  const auto degrees_of_freedom = joined(ranks, residuals.degrees_of_freedom);
  std::vector<Squares> all;
  for (std::size_t i = 0; i < squares.size(); ++i) {
    if (degrees_of_freedom[i] > 0) all.emplace_back(squares[i], degrees_of_freedom[i]);
  }
  std::ranges::sort(all);
  return all;
}

/// Of the residuals, with the domain's variance integrated out.
double log_density(const Noise& noise, double squares, double degrees_of_freedom) {
  using std::numbers::pi;
  if (noise.degrees_of_freedom == 0)
    return -(degrees_of_freedom * std::log(2 * pi * noise.variance) + squares / noise.variance) / 2;
  const double d = noise.degrees_of_freedom;
  return std::lgamma((d + degrees_of_freedom) / 2) - std::lgamma(d / 2) -
         degrees_of_freedom / 2 * std::log(pi * d * noise.variance) -
         (d + degrees_of_freedom) / 2 * std::log1p(squares / (d * noise.variance));
}

/// The score in s vanishes where s = sum(w SS) / sum(w f), with w = 1 / (d s + SS).
Noise most_likely(std::span<const Squares> all, Noise noise) {
  for (int step = 0; step < 100; ++step) {
    double squares = 0;
    double degrees_of_freedom = 0;
    for (const auto& [own, own_freedom] : all) {
      const double weight =
          noise.degrees_of_freedom == 0 ? 1 : 1 / (noise.degrees_of_freedom * noise.variance + own);
      squares += weight * own;
      degrees_of_freedom += weight * own_freedom;
    }
    const double before = std::exchange(noise.variance, squares / degrees_of_freedom);
    if (std::abs(noise.variance - before) < 1e-9 * before) break;
  }
  return noise;
}

}  // namespace

Residuals::Residuals(const ReducedDomains& domains, const Eigen::VectorXd& global) {
  const Matrix found = domains.within_residuals(global);
  for (Index i = 0; i < found.rows(); ++i) {
    const auto rows = static_cast<double>(domains.sums().rows[domains.set().chosen[i]]);
    ranks.push_back(std::min(found(i, 1), rows));
    degrees_of_freedom.push_back(rows - ranks.back());
    squares.push_back(degrees_of_freedom.back() > 0 ? std::max(0.0, found(i, 0)) : 0);
  }
}

std::optional<Noise> unequal_noise(Communicator& ranks, const Residuals& residuals) {
  auto all = all_squares(ranks, residuals);
  std::vector<double> mean_squares;
  mean_squares.reserve(all.size());
  for (const auto& [squares, degrees_of_freedom] : all) mean_squares.push_back(squares / degrees_of_freedom);
  if (all.size() < 2) return std::nullopt;
  const double typical = median(mean_squares);
  if (!(typical > 0)) return std::nullopt;
  // Domains without any noise, such as those with a constant response, would draw s to zero.
  for (auto& [squares, degrees_of_freedom] : all)
    squares = std::max(squares, 1e-3 * typical * degrees_of_freedom);

  std::optional<Noise> best;
  const auto deviance = [&](const Noise& noise) {
    double sum = 0;
    for (const auto& [squares, degrees_of_freedom] : all)
      sum -= 2 * log_density(noise, squares, degrees_of_freedom);
    return sum;
  };
  double least = deviance(most_likely(all, {typical, 0})) - std::log(all.size());
  for (const double degrees_of_freedom : kPriorFreedoms) {
    const Noise noise = most_likely(all, {typical, degrees_of_freedom});
    const double found = deviance(noise);
    if (found < least) best = noise;
    least = std::min(least, found);
  }
  return best;
}

WeighedDomains::WeighedDomains(const ReducedDomains& domains, const Eigen::VectorXd& global,
                               const Noise& noise)
    : plain_(domains), residuals_(domains, global) {
  DomainSet set = domains.set();
  auto& counts = constants_.domains_of_rank;
  counts.resize(domains.varying() + 1);
  for (Index i = 0; i < set.size(); ++i) {
    const double squares = residuals_.squares[i];
    const double degrees_of_freedom = residuals_.degrees_of_freedom[i];
    double variance = noise.variance;
    if (noise.degrees_of_freedom > 0) {
      variance = (noise.degrees_of_freedom * noise.variance + squares) /
                 (noise.degrees_of_freedom + degrees_of_freedom);
      set.weights.push_back(noise.variance / variance);
    }
    constants_.log_likelihood += log_density(noise, squares, degrees_of_freedom) -
                                 residuals_.ranks[i] / 2 * std::log(2 * std::numbers::pi * variance);
    ++counts[static_cast<std::size_t>(residuals_.ranks[i])];
  }
  domains.ranks().sum(counts);
  domains.ranks().sum(std::span(&constants_.log_likelihood, 1));
  constants_.log_likelihood -= domains.noise_log_determinant() / 2;
  constants_.parameters = domains.global() + static_cast<Index>(domains.sums().family().has_noise) +
                          static_cast<Index>(noise.degrees_of_freedom > 0) +
                          domains.sums().hidden_parameters.value_or(0);
  if (noise.degrees_of_freedom > 0) weighed_.emplace(domains.job(), domains.backend(), std::move(set));
}

}  // namespace hetra::diffs
