#include "diffs/mixture_search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "diffs/covariance_forms.hpp"

namespace hetra::diffs {
namespace {

// A step of the centres is cheap. One of the covariance needs a factorisation for each domain.
constexpr int kStepsPerRound = 4;
// Enough to rank candidates; only the winner is run to the end.
constexpr int kTrialRounds = 12;
// Of each kind of move. The keys that rank them are rough, so the second best is tried too.
constexpr std::size_t kCandidates = 2;

/// The M step for centres and shares. A component that has lost its domains goes.
void move_centres(const MixtureSums& sums, Mixture& mixture) {
  Index kept = 0;
  for (Index s = 0; s < mixture.size(); ++s) {
    const ComponentSums& component = sums.components[s];
    if (component.count < 1e-3) continue;
    // As a step, so that the centre stays where it is in directions that its domains do not see.
    const Dense centre = mixture.centres.row(s);
    const Dense score = component.pull - product(centre, component.information);
    mixture.centres.row(kept) =
        centre +
        product(score, invert_independent(component.information, component.information.diagonal()).inverse);
    mixture.shares[kept++] = component.count;
  }
  mixture.centres.conservativeResize(kept, Eigen::NoChange);
  mixture.shares.conservativeResize(kept);
  mixture.shares /= mixture.shares.sum();
}

Dense total(const MixtureSums& sums, Dense ComponentSums::*part) {
  Dense sum = sums.components[0].*part;
  for (std::size_t s = 1; s < sums.components.size(); ++s) sum += sums.components[s].*part;
  return sum;
}

Mixture with_component(Mixture mixture, const Dense& centre, double share) {
  const Index size = mixture.size();
  mixture.centres.conservativeResize(size + 1, Eigen::NoChange);
  mixture.shares.conservativeResize(size + 1);
  mixture.centres.row(size) = centre;
  mixture.shares[size] = share;
  mixture.shares /= mixture.shares.sum();
  return mixture;
}

Mixture without_component(Mixture mixture, Index component) {
  const Index last = mixture.size() - 1;
  mixture.centres.row(component) = mixture.centres.row(last);
  mixture.shares[component] = mixture.shares[last];
  mixture.centres.conservativeResize(last, Eigen::NoChange);
  mixture.shares.conservativeResize(last);
  mixture.shares /= mixture.shares.sum();
  return mixture;
}

/// The components with the lowest keys.
std::vector<std::pair<double, Index>> lowest(std::vector<std::pair<double, Index>> keys) {
  std::sort(keys.begin(), keys.end());
  keys.resize(std::min(keys.size(), kCandidates));
  return keys;
}

/// BIC's k log M, plus the small-sample term of AICc for the n = M q effects. Without it, ten
/// domains of one subgroup are often cut into several.
double penalty(const Mixture& mixture, double domains) {
  const Index q = mixture.centres.cols();
  const auto parameters =
      static_cast<double>(mixture.size() * (q + 1) - 1 + parameter_count(mixture.form, q));
  const double effects = domains * static_cast<double>(q);
  return parameters * (std::log(domains) + 2 * (parameters + 1) / std::max(1.0, effects - parameters - 1));
}

Mixture in_form(Mixture mixture, Covariance form) {
  Eigen::VectorXd variances = mixture.covariance.diagonal();
  if (is_isotropic(form)) variances.setConstant(variances.mean());
  if (form != Covariance::Unstructured) mixture.covariance = variances.asDiagonal();
  mixture.form = form;
  return mixture;
}

}  // namespace

Mixture single_component(Covariance form, Dense covariance) {
  return {Dense::Zero(1, covariance.rows()), Eigen::VectorXd::Ones(1), std::move(covariance), form};
}

Mixture MixtureSearch::run_em(Mixture mixture, Index rounds) {
  const auto domains = static_cast<double>(likelihood_.domains());
  // Far below the difference of 1 in BIC that decides between mixtures. The second term keeps large fits
  // from chasing a gain that is nothing for each domain.
  const double tolerance = 0.02 + 2e-6 * domains;
  const bool moves_covariance = mixture.form != Covariance::Given;
  double reached = -std::numeric_limits<double>::infinity();
  for (Index round = 1;; ++round) {
    job_.pulse();
    // The steps end early once the centres have settled under this covariance.
    double settled = -std::numeric_limits<double>::infinity();
    for (int step = 1; step < kStepsPerRound; ++step) {
      const MixtureSums sums = likelihood_.sums(mixture, false);
      move_centres(sums, mixture);
      if (sums.log_likelihood - settled < tolerance / kStepsPerRound) break;
      settled = sums.log_likelihood;
    }
    const MixtureSums sums = likelihood_.sums(mixture, moves_covariance);
    const double change = std::abs(sums.log_likelihood - reached);
    reached = sums.log_likelihood;
    move_centres(sums, mixture);
    mixture.has_converged = change < tolerance;
    if (mixture.has_converged || round == std::min(rounds, max_rounds_)) break;
    if (moves_covariance) {
      mixture.covariance =
          rescale_covariance(mixture.form, mixture.covariance, total(sums, &ComponentSums::spread),
                             total(sums, &ComponentSums::information));
    }
  }
  mixture.bic = penalty(mixture, domains) - 2 * reached;
  return mixture;
}

/// Split one of the most over-dispersed components, or start one at the domain that fits worst.
std::vector<Mixture> MixtureSearch::proposals(const Mixture& mixture) {
  const MixtureSums sums = likelihood_.sums(mixture, true);
  std::vector<std::pair<double, Index>> urgency;
  std::vector<Dense> steps;
  for (Index s = 0; s < mixture.size(); ++s) {
    // In a component that fits, the scores' spread equals the information. Its largest excess gives the
    // direction.
    const ComponentSums& component = sums.components[s];
    const Dense whitening = matrix_power(component.information, -0.5);
    const Spectrum excess = spectrum(sandwich(whitening, component.spread));
    const double largest = std::max(0.0, excess.values.maxCoeff());
    urgency.emplace_back((1 - largest) * std::sqrt(component.count), s);
    // The halves of a normal distribution have their means 0.8 standard deviations from its own.
    steps.emplace_back(0.8 * std::sqrt(largest * component.count) *
                       product(excess.vectors.rightCols(1).transpose(), whitening));
  }
  std::vector<Mixture> found;
  for (const auto& [key, s] : lowest(urgency)) {
    Mixture split = mixture;
    split.centres.row(s) -= steps[s];
    split.shares[s] /= 2;
    found.push_back(with_component(split, mixture.centres.row(s) + steps[s], split.shares[s]));
  }

  const auto domains = static_cast<double>(likelihood_.domains());
  const Dense typical = total(sums, &ComponentSums::information) / domains;
  const auto [worst, component] = likelihood_.worst_fit(mixture, pseudo_inverse(typical));
  const Dense centre = mixture.centres.row(component);
  const Dense move = product(worst.pull - product(centre, worst.information),
                             pseudo_inverse(worst.information + 1e-6 * typical));
  found.push_back(with_component(mixture, centre + move, 1 / domains));
  return found;
}

Mixture MixtureSearch::grow(Mixture mixture, int patience) {
  // With fewer domains to each centre, the covariance could collapse and fit anything.
  const Index spare =
      likelihood_.domains() - (mixture.form == Covariance::Unstructured ? mixture.centres.cols() : 0);
  Mixture best = mixture;
  for (int misses = 0; misses < patience && mixture.size() < std::min(max_components_, spare / 2);) {
    auto candidates = proposals(mixture);
    for (Mixture& candidate : candidates) candidate = run_em(candidate, kTrialRounds);
    mixture = *std::min_element(candidates.begin(), candidates.end(),
                                [](const Mixture& a, const Mixture& b) { return a.bic < b.bic; });
    misses = mixture.bic < best.bic - 1 ? 0 : misses + 1;
    if (misses == 0) best = mixture;
  }
  return best;
}

Mixture MixtureSearch::prune(Mixture mixture) {
  for (bool improved = true; improved && mixture.size() > 1;) {
    const MixtureSums sums = likelihood_.sums(mixture, true);
    std::vector<std::pair<double, Index>> losses;
    losses.reserve(mixture.size());
    for (Index s = 0; s < mixture.size(); ++s) {
      // What the log-likelihood loses at once if the others take this component's share.
      losses.emplace_back(static_cast<double>(likelihood_.domains()) * std::log1p(-mixture.shares[s]) -
                              sums.components[s].log_rest,
                          s);
    }
    improved = false;
    for (const auto& [loss, s] : lowest(losses)) {
      Mixture smaller = run_em(without_component(mixture, s), kTrialRounds);
      improved = smaller.bic < mixture.bic;
      if (!improved) continue;
      mixture = std::move(smaller);
      break;
    }
  }
  return mixture;
}

Mixture MixtureSearch::improve(Mixture mixture, int patience) {
  return converge(prune(grow(converge(std::move(mixture)), patience)));
}

Mixture MixtureSearch::search(Covariance form, Index terms) {
  const Dense identity = Dense::Identity(terms, terms);
  Mixture best =
      improve(single_component(is_isotropic(form) ? form : Covariance::ScaledIsotropic, identity), 3);
  if (terms == 1 || is_isotropic(form)) return best;
  const auto consider = [&](Mixture start, int patience) {
    Mixture found = improve(std::move(start), patience);
    if (found.bic < best.bic) best = std::move(found);
  };
  // A form that is too narrow adds components, and a wide one hides them from the first splits. So each form
  // starts from the best that the narrower ones found, and also from one component.
  if (form != Covariance::Auto) {
    best = improve(in_form(best, form), 1);
    consider(single_component(form, identity), 2);
    return best;
  }
  consider(in_form(best, Covariance::Diagonal), 1);
  if (likelihood_.domains() < 5 * terms) return best;
  consider(in_form(best, Covariance::Unstructured), 1);
  consider(single_component(Covariance::Unstructured, identity), 2);
  if (best.form == Covariance::Unstructured) consider(in_form(best, Covariance::Diagonal), 2);
  return best;
}

}  // namespace hetra::diffs
