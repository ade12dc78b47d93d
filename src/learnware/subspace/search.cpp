#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/job.hpp"
#include "core/operations.hpp"
#include "learnware/columns.hpp"
#include "learnware/subspace/components.hpp"
#include "learnware/subspace/projection.hpp"
#include "numerics/quadratic_program.hpp"

namespace hetra::learnware {
namespace {

/// Eq. 7, from the inner products between all embeddings, the last of which is the user's.
std::vector<double> mixture_weights(const Matrix& gram) {
  const Index count = gram.rows() - 1;
  const Matrix between_learnwares(MatrixView{gram.data(), count, count, count + 1, 1});
  return minimise_on_simplex(between_learnwares, gram.row(count).first(count), gram(count, count));
}

/// Replaces the weights in what the default matcher has `found`.
Recommendation rank_in_subspace(const Context& context, std::span<const Learnware> learnwares,
                                const Subspace& subspace, const Spec& user_spec, const SearchOptions& options,
                                Recommendation found) {
  Index points = user_spec.points.rows();
  for (const Learnware& learnware : learnwares) points += learnware.spec.points.rows();
  Job job(context,
          {WorkKind::KernelSums, size_product(points, points, kernel_operations(subspace.basis.columns()))});

  job.stage("projection");
  const auto projected_points = [&](const Spec& spec) {
    const double operations =
        size_product(spec.points.rows(), spec.points.columns(), subspace.basis.columns());
    return project(job.backend_for(operations), subspace, {spec.columns, spec.points});
  };
  PointSets sets;
  PointSets all;
  std::vector<Index> candidates;
  for (Index l = 0; l < std::ssize(learnwares); ++l) {
    const Spec& spec = learnwares[l].spec;
    const Matrix projected = projected_points(spec);
    all.append(projected, spec.weights);
    if (learnwares[l].donor) continue;
    candidates.push_back(l);
    sets.append(projected, weight_shares(spec));
  }
  const double gamma = options.gamma ? *options.gamma : default_gamma(all.points);
  sets.append(projected_points(user_spec), weight_shares(user_spec));

  job.stage("mixture weights");
  const auto weights = mixture_weights(embedding_gram(job.backend(), sets, gamma));
  // The paper's 0.1, until the task mixes so many that it would drop an even share.
  const double threshold = options.threshold.value_or(std::min(0.1, 0.5 / effective_count(weights)));
  const double heaviest = *std::max_element(weights.begin(), weights.end());
  found.matches = ranked_matches(learnwares, candidates, weights, user_spec);
  std::erase_if(found.matches,
                [&](const Match& match) { return match.weight <= threshold && match.weight < heaviest; });
  std::erase_if(found.alternatives,
                [&](Index place) { return std::ranges::count(found.matches, place, &Match::learnware) > 0; });
  found.shortlist.resize(learnwares.size());
  std::iota(found.shortlist.begin(), found.shortlist.end(), 0);
  if (found.match) {
    found.reason = fmt::format("the nearest mixture in the subspace rests on {} of {} learnwares",
                               found.matches.size(), candidates.size());
  }
  job.stopped(subspace.report.convergence);
  found.report = job.finish();
  return found;
}

}  // namespace

Recommendation search(const Context& context, std::span<const Learnware> learnwares, const Subspace& subspace,
                      const Spec& user_spec, const SearchOptions& options) {
  require_valid(subspace);
  Recommendation found = search(context, learnwares, user_spec, options);
  if (found.matches.empty()) return found;
  return with_fallback(
      context, [&] { return rank_in_subspace(context, learnwares, subspace, user_spec, options, found); });
}

}  // namespace hetra::learnware
