#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/checks.hpp"
#include "core/job.hpp"
#include "core/operations.hpp"
#include "core/quadratic_program.hpp"
#include "learnware/columns.hpp"
#include "learnware/subspace/components.hpp"
#include "learnware/subspace/projection.hpp"

namespace hetra::learnware {
namespace {

/// Eq. 7, from the inner products between all embeddings, the last of which is the user's.
std::vector<double> mixture_weights(const Matrix& gram) {
  const Index count = gram.rows() - 1;
  const Matrix between_learnwares(MatrixView{gram.data(), count, count, count + 1, 1});
  return minimise_on_simplex(between_learnwares, gram.row(count).first(count), gram(count, count));
}

}  // namespace

Recommendation search(const Context& context, std::span<const Learnware> learnwares, const Subspace& subspace,
                      const Spec& need, const SearchOptions& options) {
  require_valid(subspace);
  Recommendation found = search(context, learnwares, need, options);
  if (found.matches.empty()) return found;
  Index points = need.points.rows();
  for (const Learnware& learnware : learnwares) points += learnware.spec.points.rows();
  Job job(context, {size_product(points, points, subspace.basis.columns() + 20)});

  job.stage("projection");
  PointSets sets;
  PointSets all;
  std::vector<Index> candidates;
  for (Index l = 0; l < std::ssize(learnwares); ++l) {
    const Spec& spec = learnwares[l].spec;
    const Matrix projected = project(job.backend(), subspace, {spec.columns, spec.points});
    all.append(projected, spec.weights);
    if (learnwares[l].donor) continue;
    candidates.push_back(l);
    sets.append(projected, weight_shares(spec));
  }
  const double gamma = options.gamma ? *options.gamma : default_gamma(all.points);
  sets.append(project(job.backend(), subspace, {need.columns, need.points}), weight_shares(need));

  job.stage("mixture weights");
  const auto weights = mixture_weights(embedding_gram(job.backend(), sets, gamma));
  // The paper's 0.1, until the task mixes so many that it would drop an even share.
  const double threshold = options.threshold.value_or(std::min(0.1, 0.5 / effective_count(weights)));
  const double heaviest = *std::max_element(weights.begin(), weights.end());
  found.matches = ranked_matches(learnwares, candidates, weights, need);
  std::erase_if(found.matches,
                [&](const Match& match) { return match.weight <= threshold && match.weight < heaviest; });
  found.shortlist.resize(learnwares.size());
  std::iota(found.shortlist.begin(), found.shortlist.end(), 0);
  if (found.match) {
    found.reason = fmt::format("the nearest mixture in the subspace rests on {} of {} learnwares",
                               found.matches.size(), candidates.size());
  }
  found.report = job.finish();
  return found;
}

}  // namespace hetra::learnware
