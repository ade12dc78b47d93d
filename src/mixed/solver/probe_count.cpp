#include "mixed/solver/probe_count.hpp"

#include <cmath>

namespace hetra::diffs {
namespace {

// The noise that may be left. In a variance it is a share of the standard error, and three times it is
// within a twentieth. In a level's own variance it is a share of that.
constexpr double kNoiseOfEstimates = 0.015;
constexpr double kNoiseOfLevels = 0.04;
// The log-likelihood's noise grows with the root of the levels, and no estimate depends on it. So it gets no
// more than these blocks for its own sake.
constexpr double kNoiseOfDeviance = 0.1;
constexpr double kMostBlocksForDeviance = 8;
// Fewer would say too little about the noise of the first.
constexpr double kLeastBlocks = 2;

/// For each term, the diagonals of its levels' covariances C.
std::vector<Dense> level_variances(MixedLikelihood& likelihood) {
  likelihood.equations().invert(nullptr);
  std::vector<Dense> all;
  for (const RandomTerm& term : likelihood.terms()) {
    const Index width = term.width();
    const Buffer<double> blocks = likelihood.equations().covariances(std::ssize(all));
    all.emplace_back(fetched(likelihood.rows().backend(), blocks.rows(width * width))(
        Eigen::all, Eigen::seqN(0, width, width + 1)));
  }
  return all;
}

/// Two independent draws of one block differ by twice the variance of one. The gradient in a variance sums C
/// over the levels, and its information is about the sum of (1 - C)^2.
Probes probes_by_noise(MixedLikelihood& likelihood) {
  Krylov& krylov = *likelihood.krylov();
  const std::uint64_t seed = krylov.probes().seed;
  const auto one = level_variances(likelihood);
  const double first_error = krylov.error();
  krylov.use({~seed, {}});
  const auto other = level_variances(likelihood);
  const MixedDesign& design = likelihood.rows().design();
  std::vector<double> blocks;
  double least = std::clamp(std::pow(std::hypot(first_error, krylov.error()) / kNoiseOfDeviance, 2) / 2,
                            kLeastBlocks, kMostBlocksForDeviance);
  for (Index t = 0; t < std::ssize(one); ++t) {
    const Eigen::ArrayXXd noise = (one[t] - other[t]).array().square() / 2;
    const Eigen::ArrayXXd mean = (one[t] + other[t]).array() / 2;
    std::array sums{noise.sum(), (1 - mean).square().sum(), (noise / (mean.square() + noise)).sum(),
                    static_cast<double>(noise.size())};
    if (t == design.leading) likelihood.job().ranks().sum(sums);
    // The levels of a variance that has collapsed show only rounding.
    const double needed = std::max(sums[0] / (sums[1] + 1e-12) / std::pow(kNoiseOfEstimates, 2),
                                   sums[2] / sums[3] / std::pow(kNoiseOfLevels, 2));
    if (t == design.leading) {
      least = std::max(least, needed);
    } else {
      blocks.push_back(needed);
    }
  }
  Probes probes{seed, {}};
  for (const double own : blocks) probes.blocks.push_back(std::lround(std::max(least, own)));
  return probes;
}

}  // namespace

// The gain from more probes is the square of the move in standard errors, which checks the count once more.
Estimate with_enough_probes(MixedLikelihood& likelihood, Estimand estimand, Estimate rough) {
  Krylov* krylov = likelihood.krylov();
  if (krylov == nullptr || !krylov->use(rough.probes)) return rough;
  estimand.form = rough.components.form;
  if (likelihood.terms()[0].levels == likelihood.partition().size()) estimand.ratio = rough.components.ratio;
  Optimiser optimiser(likelihood, estimand);
  Estimate best = std::move(rough);
  Probes probes = probes_by_noise(likelihood);
  for (double growth = static_cast<double>(std::ranges::min(probes.blocks));; growth = 4) {
    const bool has_noise = krylov->use(probes);
    Estimate next = optimiser.refine(best, kGradientWithinNoise);
    next.components.notes = std::move(best.components.notes);
    best = std::move(next);
    if (!has_noise || best.gain < (growth - 1) * std::pow(2 * kNoiseOfEstimates, 2)) break;
    for (Index& blocks : probes.blocks) blocks *= 4;
  }
  krylov->use({probes.seed, {}});
  return best;
}

}  // namespace hetra::diffs
