// A coefficient of its own for term j lowers a domain's residual sum of squares SS by h^2 / w, where h and w
// are what Z leaves of x_j'e and x_j'x_j. If the term is truly global, that is a share of SS with the
// distribution Beta(1/2, (f - 1)/2) for f degrees of freedom, whatever the domain's noise variance.
#include "mixed/inference/diagnostics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "hetra/spelling.hpp"

namespace hetra::diffs {
namespace {

// Both high, since serial correlation also raises the shares somewhat, and many terms may be tested.
constexpr double kPlainZ = 6;
constexpr double kScoreZ = 3;
constexpr double kPlainShare = 0.03;
constexpr std::size_t kMostTermsNamed = 5;

}  // namespace

void note_varying_globals(const ReducedDomains& domains, const Eigen::VectorXd& global, Notes& notes) {
  const Index p = domains.global();
  if (p == 0) return;
  const Matrix found = domains.within_residuals(global);
  // For each term: the shares' excess over their mean, its variance, and the sums of h^2 - w and of its
  // square.
  Matrix sums(p, 4);
  for (Index i = 0; i < found.rows(); ++i) {
    const double f = static_cast<double>(domains.sums().rows[domains.set().chosen[i]]) - found(i, 1);
    for (Index j = 0; j < p && f >= 2 && found(i, 0) > 0; ++j) {
      if (found(i, 2 + p + j) <= 0) continue;
      const double share =
          std::min(1.0, found(i, 2 + j) * found(i, 2 + j) / found(i, 2 + p + j) / found(i, 0));
      sums(j, 0) += share - 1 / f;
      sums(j, 1) += 2 * (f - 1) / (f * f * (f + 2));
      const double score = found(i, 2 + j) * found(i, 2 + j) - found(i, 2 + p + j);
      sums(j, 2) += score;
      sums(j, 3) += score * score;
    }
  }
  domains.ranks().sum(sums);
  std::vector<std::pair<double, Index>> differing;
  for (Index j = 0; j < p; ++j) {
    const double share = sums(j, 0) / static_cast<double>(domains.size());
    // Rare events make the shares far from Beta. The score of a variance of slopes still has the mean 0.
    if (!domains.sums().family().has_noise && sums(j, 2) < kScoreZ * std::sqrt(sums(j, 3))) continue;
    if (sums(j, 0) > kPlainZ * std::sqrt(sums(j, 1)) && share > kPlainShare)
      differing.emplace_back(-share, j);
  }
  if (differing.empty()) return;
  std::ranges::sort(differing);
  differing.resize(std::min(differing.size(), kMostTermsNamed));
  std::vector<std::string> named;
  named.reserve(differing.size());
  for (const auto& [loss, j] : differing)
    named.push_back(fmt::format("'{}' ({:.0f}%)", domains.sums().terms.global[j], -100 * loss));
  notes.add(NoteKind::VaryingGlobal,
            fmt::format("a global term differs between domains: a coefficient for each domain would lower a "
                        "typical domain's "
                        "squared error, for {}. Try it under {}, or before the bar of a formula{}",
                        fmt::join(named, ", "), spelt("varying"),
                        !domains.sums().hidden_parameters
                            ? "; serial correlation can look the same, so if the rows have an order, try " +
                                  spelt("time")
                            : ""));
}

}  // namespace hetra::diffs
