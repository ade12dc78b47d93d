// Algorithm 3. For each component, with slices Z, weights G and B = Z'W, it lowers
//   |G^1/2 (Z - V B')|^2 + manifold_weight tr(V'L V) + consensus_weight |G^1/2 (V - V*)|^2,   W >= 0.
#include <fmt/core.h>

#include <algorithm>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "learnware/subspace/factorization_problem.hpp"
#include "numerics/kmeans.hpp"
#include "numerics/linear_algebra.hpp"
#include "shared/factorization.hpp"

namespace hetra::learnware {
namespace {

using backend::FactorizationProblem;
using backend::Factors;
using ConstMap = Eigen::Map<const Dense>;

// The factorisation keeps much of its start, so k-means gets several tries.
constexpr Index kStarts = 10;
// New weights need the factors on the host, which costs more than a sweep.
constexpr Index kSweepsBetweenWeights = 25;
// Each divides the step by 4, so the last is 1 / 65,536 of the first.
constexpr int kStepReductions = 8;
// The sweeps are a fixed number. Their steps are short, so one sweep always changes little. They count as
// converged if, over their last tenth, each changed the objective by less than this share: 1% in a thousand.
constexpr double kSettledChange = 1e-5;

Index last_tenth(Index sweeps) { return (sweeps + 9) / 10; }

ConstMap dense_slices(const FactorizationProblem::Component& component) {
  return {component.values.data(), component.slices, component.width};
}

/// W from weighted k-means, and V by least squares.
Factors starting_factors(const Job& job, const FactorizationProblem& problem, std::uint64_t seed) {
  Factors factors;
  const auto offsets = problem.slice_offsets();
  for (std::size_t k = 0; k < problem.components.size(); ++k) {
    const auto& component = problem.components[k];
    Random random = random_stream(seed, k);
    const auto weights = std::span(problem.weights).subspan(offsets[k], component.slices);
    const auto clusters =
        kmeans(job, Matrix(slices_of(component)), weights, problem.rank, kStarts, random).cluster_of;
    Dense w = Dense::Zero(component.slices, problem.rank);
    for (Index i = 0; i < component.slices; ++i) w(i, clusters[i]) = 1;
    // With fewer distinct slices than dimensions, some clusters are empty.
    const Eigen::RowVectorXd sizes = w.colwise().sum().cwiseMax(1.0);
    w = (w.array() + 0.1).rowwise() / sizes.array();

    // B'B is singular whenever the component is narrower than the subspace.
    const Dense basis = dense_slices(component).transpose() * w;
    const Dense inverse = basis * pseudo_inverse(basis.transpose() * basis);
    Dense v = dense_slices(component) * inverse;
    for (Index j = 0; j < problem.rank; ++j) {
      const double scale = backend::column_scale(v.col(j).cwiseAbs().maxCoeff());
      w.col(j) *= scale;
      v.col(j) /= scale;
    }
    factors.concepts.insert(factors.concepts.end(), w.data(), w.data() + w.size());
    factors.coordinates.insert(factors.coordinates.end(), v.data(), v.data() + v.size());
  }
  return factors;
}

std::vector<Dense> bases_of(const FactorizationProblem& problem, const Factors& factors) {
  std::vector<Dense> bases;
  const double* w = factors.concepts.data();
  for (const auto& component : problem.components) {
    bases.emplace_back(dense_slices(component).transpose() * ConstMap(w, component.slices, problem.rank));
    w += component.slices * problem.rank;
  }
  return bases;
}

std::vector<double> component_losses(const FactorizationProblem& problem, const Factors& factors) {
  const auto offsets = problem.slice_offsets();
  const backend::Rows<const double> v{factors.coordinates.data(), offsets.back(), problem.rank};
  const auto bases = bases_of(problem, factors);
  std::vector<double> losses;
  for (std::size_t k = 0; k < bases.size(); ++k) {
    const auto& component = problem.components[k];
    const Dense rebuilt = ConstMap(v[offsets[k]], component.slices, problem.rank) * bases[k].transpose();
    double total = as_vector(problem.weights)
                       .segment(offsets[k], component.slices)
                       .dot((dense_slices(component) - rebuilt).rowwise().squaredNorm());
    for (Index i = offsets[k]; i < offsets[k + 1]; ++i) {
      for (Index j = 0; j < v.width; ++j) {
        const double disagreement = v[i][j] - problem.consensus.view().times(v, i, j);
        total += problem.consensus_weight * problem.weights[i] * disagreement * disagreement +
                 problem.manifold_weight * v[i][j] * problem.laplacian.view().times(v, i, j);
      }
    }
    losses.push_back(total);
  }
  return losses;
}

/// Sweeps, and where the weights are learnt, new weights after every few. A component's own updates do not
/// depend on its weight, so the weights act through the consensus alone.
struct Descent {
  const Job& job;
  std::span<const Learnware> learnwares;
  const MarketColumns& market;
  FactorizationProblem problem;
  Factors factors;
  std::vector<double> weights;
  double late_objective = 0;  ///< before the last tenth of the sweeps

  void weigh(std::vector<double> component_weights) {
    weights = std::move(component_weights);
    problem.consensus = consensus_matrix(learnwares, market, weights);
  }

  [[nodiscard]] double objective() const {
    return as_vector(weights).dot(as_vector(component_losses(problem, factors)));
  }

  [[nodiscard]] double objective_of_nothing() const {
    const std::vector<double> zeros(factors.concepts.size());
    return as_vector(weights).dot(as_vector(component_losses(problem, {zeros, zeros})));
  }

  void run(const SubspaceOptions& options) {
    auto factorization = job.backend().factorization(problem, factors);
    for (Index done = 1; done <= options.sweeps; ++done) {
      job.progress(done - 1, options.sweeps);
      if (done + last_tenth(options.sweeps) == options.sweeps + 1) {
        factors = factorization->factors();
        late_objective = objective();
      }
      factorization->sweep(1);
      if (done % kSweepsBetweenWeights != 0 && done < options.sweeps) continue;
      // Otherwise a GPU would queue all sweeps at once, and the progress would mean nothing.
      job.backend().synchronize();
      if (!options.weight_penalty) continue;
      factors = factorization->factors();
      factorization.reset();
      weigh(learnt_weights(component_losses(problem, factors), *options.weight_penalty));
      factorization = job.backend().factorization(problem, factors);
    }
    factors = factorization->factors();
  }

  [[nodiscard]] Convergence convergence(Index sweeps) const {
    const double reached = objective();
    const double allowed = kSettledChange * static_cast<double>(last_tenth(sweeps)) * reached;
    if (sweeps > 0 && std::abs(reached - late_objective) <= allowed)
      return {true, "the subspace's objective settled"};
    return {false, fmt::format("the subspace's objective was still changing after {} sweeps", sweeps)};
  }
};

/// The number of entries in all components' |K|.
double gram_entries(std::span<const Learnware> learnwares, const MarketColumns& market) {
  double entries = 0;
  for (const Component& component : market.components) {
    Index slices = 0;
    for (const Index i : component.learnwares) slices += learnwares[i].spec.points.rows();
    entries += size_product(slices, slices);
  }
  return entries;
}

Subspace factorise_market(const Context& context, std::span<const Learnware> learnwares,
                          const SubspaceOptions& options) {
  const MarketColumns market = find_components(learnwares, options.scaling);
  const double entries = gram_entries(learnwares, market);
  // On a GPU a sweep takes at least the time of a round trip.
  Job job(context, {WorkKind::Factorization, entries * size_product(options.dimension, options.sweeps),
                    entries * sizeof(double), size_product(options.sweeps)});

  job.stage("starting values");
  Descent descent{job, learnwares, market, pose_factorization(job, learnwares, market, options)};
  FactorizationProblem& problem = descent.problem;
  const Factors start = starting_factors(job, problem, options.seed);
  const auto restart = [&] {
    descent.factors = start;
    descent.weigh(given_weights(market, options.component_weights));
  };
  restart();
  Subspace subspace{.columns = market.names,
                    .component_of = std::vector<Index>(market.names.size()),
                    .scale = market.scale,
                    .basis = Matrix(std::ssize(market.names), problem.rank),
                    .first_objective = descent.objective()};

  // Rescaling keeps the factors finite when the step is too long, so only the objective shows divergence.
  // It need not fall even in a sound run: the rescaling is no descent step.
  job.stage("sweeps");
  const double diverged = 2 * subspace.first_objective + 1e-3 * static_cast<double>(learnwares.size());
  for (int reductions = 0;; ++reductions) {
    descent.run(options);
    subspace.last_objective = descent.objective();
    if (subspace.last_objective <= diverged) break;
    // With so short a step the rise is the rescaling's. Only a fit that is worse than none has then diverged.
    if (reductions == kStepReductions && subspace.last_objective <= descent.objective_of_nothing()) break;
    if (reductions == kStepReductions)
      throw DataError("the subspace diverges at every step size; scale the columns");
    problem.step_size /= 4;
    restart();
  }
  job.stopped(descent.convergence(options.sweeps));
  subspace.step_size = problem.step_size;
  subspace.component_weights = descent.weights;

  const auto bases = bases_of(problem, descent.factors);
  for (Index k = 0; k < std::ssize(bases); ++k) {
    const auto& columns = market.components[k].columns;
    for (Index j = 0; j < std::ssize(columns); ++j) {
      as_dense(subspace.basis).row(columns[j]) = bases[k].row(j);
      subspace.component_of[columns[j]] = k;
    }
  }
  subspace.report = job.finish();
  return subspace;
}

}  // namespace

void SubspaceOptions::validate() const {
  require(dimension >= 1, "the dimension must be at least 1");
  require(sweeps >= 0 && neighbours >= 0, "sweeps and neighbours must not be negative");
  require(is_positive(step_size), "the step size must be positive");
  require(is_nonnegative(consensus_weight) && is_nonnegative(manifold_weight),
          "the penalties must not be negative");
  for (const auto& entry : component_weights)
    require(is_positive(entry.second), "a component's weight must be positive");
  require(!weight_penalty || is_positive(*weight_penalty), "the weights' penalty must be positive");
  require(!weight_penalty || component_weights.empty(), "the components' weights are either given or learnt");
}

Subspace learn_subspace(const Context& context, std::span<const Learnware> learnwares,
                        const SubspaceOptions& options) {
  options.validate();
  require_valid(learnwares);
  return with_fallback(context, [&] { return factorise_market(context, learnwares, options); });
}

}  // namespace hetra::learnware
