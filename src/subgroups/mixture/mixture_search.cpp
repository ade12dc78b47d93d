#include "subgroups/mixture/mixture_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "mixed/model/covariance_forms.hpp"

namespace hetra::diffs {
namespace {

// A step of the centres is cheap. One of the covariance needs a factorisation for each domain.
constexpr int kStepsPerRound = 4;
// Enough to rank candidates; only the winner is run to the end.
constexpr int kTrialRounds = 12;
// Of each kind of move. The keys that rank them are rough, so the second best is tried too.
constexpr std::size_t kCandidates = 2;

// Degrees of freedom, from the normal distribution to the heaviest tails that still have a variance.
constexpr std::array kTails{0.0, 20.0, 10.0, 6.0, 4.0, 3.0};

/// The components with the lowest keys.
std::vector<std::pair<double, Index>> lowest(std::vector<std::pair<double, Index>> keys) {
  std::sort(keys.begin(), keys.end());
  keys.resize(std::min(keys.size(), kCandidates));
  return keys;
}

/// The heaviest tails, up to the mixture's own, that so many domains can support. The likelihood is unbounded
/// once a share nu / (nu + q) of the domains can lie on centres, and misleads well
/// before.
double supported_tails(const Mixture& mixture, double domains) {
  const double on_centres = static_cast<double>(mixture.size()) / domains;
  const auto q = static_cast<double>(mixture.centres.cols());
  for (auto nu = std::ranges::find(kTails, mixture.tail_df); nu != kTails.begin(); --nu) {
    if (3 * on_centres <= *nu / (*nu + q)) return *nu;
  }
  return 0;
}

/// An unstructured covariance of rank r has r q - r (r - 1) / 2. Counting them all would make one population
/// with strongly correlated effects lose to several subgroups in a row. `typical` is a domain's information.
Index free_parameters(const Mixture& mixture, const Dense& typical) {
  // The share of a domain's estimate's variance that its effect must have, in a direction that counts.
  constexpr double kVisible = 0.1;
  const Index q = typical.rows();
  if (mixture.form != Covariance::Unstructured) return parameter_count(mixture.form, q);
  const auto shares = spectrum(sandwich(matrix_power(typical, 0.5), mixture.covariance)).values;
  const Index rank = std::max<Index>(1, (shares.array() > kVisible).count());
  return rank * q - rank * (rank - 1) / 2;
}

/// Whether a trial can end, once its gains in log-likelihood have begun to shrink. `gains` is the last one
/// times the rounds that are left. Twice that must not bring a loser level. For a winner it must be under a
/// tenth of the lead, since the winner is the next trial's bar.
bool is_decided(double bic, double bar, double rival, double gains) {
  const double hoped = 2 * (2 * gains);
  return bic - hoped > std::min(bar, rival) || (std::isfinite(bar) && hoped < (bar - bic) / 10);
}

/// By Ward's criterion. The covariance takes in the gap between the two.
Mixture with_nearest_joined(Mixture mixture, const Dense& metric) {
  const Eigen::VectorXd& shares = mixture.shares;
  const auto gap = [&](Index a, Index b) -> Dense {
    return std::sqrt(shares[a] * shares[b] / (shares[a] + shares[b])) *
           (mixture.centres.row(a) - mixture.centres.row(b));
  };
  std::tuple<double, Index, Index> nearest{HUGE_VAL, 0, 1};
  for (Index b = 1; b < mixture.size(); ++b) {
    for (Index a = 0; a < b; ++a) nearest = std::min(nearest, {sandwich(gap(a, b), metric)(0, 0), a, b});
  }
  const auto [cost, a, b] = nearest;
  mixture.covariance += product(gap(a, b).transpose(), gap(a, b));
  mixture.centres.row(a) +=
      shares[b] / (shares[a] + shares[b]) * (mixture.centres.row(b) - mixture.centres.row(a));
  mixture.shares[a] += shares[b];
  return without_component(std::move(mixture), b);
}

Mixture in_form(Mixture mixture, Covariance form) {
  Eigen::VectorXd variances = mixture.covariance.diagonal();
  if (is_isotropic(form)) variances.setConstant(variances.mean());
  if (form != Covariance::Unstructured) mixture.covariance = variances.asDiagonal();
  mixture.form = form;
  return mixture;
}

}  // namespace

void keep_if_best(std::map<Index, Mixture>& tried, const Mixture& mixture) {
  const auto [best, is_new] = tried.try_emplace(mixture.size(), mixture);
  if (mixture.bic < best->second.bic) best->second = mixture;
}

double move_centres(const MixtureSums& sums, Mixture& mixture) {
  double domains = 0;
  for (const ComponentSums& component : sums.components) domains += component.count;
  double gain = 0;
  Index kept = 0;
  for (Index s = 0; s < mixture.size(); ++s) {
    const ComponentSums& component = sums.components[s];
    if (component.count < 1e-3) continue;
    // As a step, so that the centre stays where it is in directions that its domains do not see.
    const Dense centre = mixture.centres.row(s);
    const Dense score = component.pull - product(centre, component.information);
    const Dense step = solve_independent(component.information, score);
    gain += step.row(0).dot(score.row(0)) / 2 +
            component.count * std::log(component.count / domains / mixture.shares[s]);
    mixture.centres.row(kept) = centre + step;
    mixture.shares[kept++] = component.count;
  }
  mixture.centres.conservativeResize(kept, Eigen::NoChange);
  mixture.shares.conservativeResize(kept);
  mixture.shares /= mixture.shares.sum();
  return gain;
}

/// BIC's k log M, plus the small-sample term of AICc for the n = M q effects. Without that, ten domains of
/// one subgroup are often cut into several. Only a component's own m domains determine its centre, so a
/// coordinate of that costs log(1 + m) + 1 where this is less.
double MixtureSearch::penalty(const Mixture& mixture) const {
  const auto domains = static_cast<double>(likelihood_.domains());
  const Index q = mixture.centres.cols();
  const auto parameters = static_cast<double>(mixture.parameters());
  const double effects = domains * static_cast<double>(q);
  double sum = (parameters + static_cast<double>(likelihood_.other_parameters())) * std::log(domains) +
               2 * parameters * (parameters + 1) / std::max(1.0, effects - parameters - 1);
  for (Index s = 0; shape_ == Shape::Robust && s < mixture.size(); ++s) {
    const double own = domains * mixture.shares[s];
    // A component of too few for a subgroup pays in full, or it would be the cheapest way to any count.
    if (own > least_subgroup(domains) - 0.5)
      sum -= static_cast<double>(q) * std::max(0.0, std::log(domains / (1 + own)) - 1);
  }
  return sum;
}

bool MixtureSearch::moves_covariance(const Mixture& mixture) const {
  return !holds_covariance_ && mixture.form != Covariance::Given;
}

Mixture MixtureSearch::run_em(Mixture mixture, Index rounds, double bar, double rival) {
  const auto domains = static_cast<double>(likelihood_.domains());
  // Far below the difference of 1 in BIC that decides between mixtures. The second term keeps large fits
  // from chasing a gain that is nothing for each domain.
  const double tolerance = 0.02 + 2e-6 * domains;
  mixture.tail_df = supported_tails(mixture, domains);
  const bool rescales = moves_covariance(mixture);
  double reached = -std::numeric_limits<double>::infinity();
  double change = HUGE_VAL;
  double promised = HUGE_VAL;
  for (Index round = 1;; ++round) {
    likelihood_.reduced().job().pulse();
    // The steps end early once the centres have settled. A step gains at most about twice what it promises.
    for (int step = 1; step < kStepsPerRound && 2 * promised >= tolerance / kStepsPerRound; ++step)
      promised = move_centres(likelihood_.sums(mixture, false), mixture);
    const MixtureSums sums = likelihood_.sums(mixture, rescales && rounds > 1);
    const double earlier_change = std::exchange(change, std::abs(sums.log_likelihood - reached));
    reached = sums.log_likelihood;
    promised = move_centres(sums, mixture);
    if (rescales && rounds > 1) {
      mixture.covariance_parameters = shape_ == Shape::Paper
                                          ? parameter_count(mixture.form, mixture.centres.cols())
                                          : free_parameters(mixture, sums.information / domains);
    }
    mixture.has_converged = change < tolerance;
    if (mixture.has_converged || round == std::min(rounds, max_rounds_)) break;
    if (round > 2 && change < earlier_change &&
        is_decided(penalty(mixture) - 2 * reached, bar, rival, change * static_cast<double>(rounds - round)))
      break;
    if (rescales)
      mixture.covariance =
          rescale_covariance(mixture.form, mixture.covariance, sums.spread(), sums.information);
  }
  mixture.log_likelihood = reached;
  mixture.bic = penalty(mixture) - 2 * reached;
  keep_if_best(tried_, mixture);
  return mixture;
}

/// Goes along the list of tails for as long as the likelihood rises.
Mixture MixtureSearch::with_best_tails(Mixture mixture) {
  if (shape_ == Shape::Paper || !moves_covariance(mixture)) return mixture;
  const auto with_tails = [](Mixture changed, Index place) {
    changed.tail_df = kTails.at(place);
    return changed;
  };
  const Index start = std::ranges::find(kTails, mixture.tail_df) - kTails.begin();
  // One pass settles the usual case, in which even slight tails lose.
  if (start == 0 && likelihood_.sums(with_tails(mixture, 1), false).log_likelihood < mixture.log_likelihood)
    return mixture;
  Mixture best = mixture;
  for (const Index step : {1, -1}) {
    Mixture last = mixture;
    for (Index place = start + step; place >= 0 && place < std::ssize(kTails); place += step) {
      Mixture next = run_em(with_tails(last, place), kTrialRounds, last.bic);
      if (next.bic < best.bic) best = next;
      // The normal distribution has a parameter less, so it is tried even where the likelihood is slowly
      // falling.
      const double allowance = step < 0 ? std::log(likelihood_.domains()) / 2 : 0;
      if (next.log_likelihood <= std::max(last.log_likelihood, mixture.log_likelihood) - allowance) break;
      last = std::move(next);
    }
    if (best.tail_df != mixture.tail_df) break;
  }
  return best;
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
  const auto domains = static_cast<double>(likelihood_.domains());
  const double price = static_cast<double>(mixture.centres.cols() + 1) * std::log(domains);
  for (const auto& [key, s] : lowest(urgency)) {
    // With the covariance held, a split can only widen the component, which lowers BIC by about key^2 / 2.
    if (holds_covariance_ && (key > 0 || 1.5 * key * key < price)) continue;
    Mixture split = mixture;
    split.centres.row(s) -= steps[s];
    split.shares[s] /= 2;
    found.push_back(with_component(split, mixture.centres.row(s) + steps[s], split.shares[s]));
  }

  const Dense typical = sums.information / domains;
  const auto [worst, component] = likelihood_.worst_fit(mixture, pseudo_inverse(typical));
  const Dense centre = mixture.centres.row(component);
  const Dense move = product(worst.pull - product(centre, worst.information),
                             pseudo_inverse(worst.information + 1e-6 * typical));
  found.push_back(with_component(mixture, centre + move, 1 / domains));
  return found;
}

Mixture MixtureSearch::best_after_trials(std::vector<Mixture> candidates, double bar) {
  double best = bar;
  for (Mixture& candidate : candidates) {
    candidate = run_em(candidate, kTrialRounds, bar, best);
    best = std::min(best, candidate.bic);
  }
  return with_best_tails(std::ranges::min(candidates, {}, &Mixture::bic));
}

Mixture MixtureSearch::grow(Mixture mixture, int patience) {
  // With fewer domains to each centre, the covariance could collapse and fit anything.
  const Index spare =
      likelihood_.domains() - (mixture.form == Covariance::Unstructured ? mixture.centres.cols() : 0);
  Mixture best = mixture;
  for (int misses = 0; misses < patience && mixture.size() < std::min(max_components_, spare / 2);) {
    mixture = best_after_trials(proposals(mixture), best.bic);
    misses = mixture.bic < best.bic - 1 ? 0 : misses + 1;
    if (misses == 0) best = mixture;
  }
  return best;
}

std::vector<Index> MixtureSearch::weakest(const Mixture& mixture) {
  const MixtureSums sums = likelihood_.sums(mixture, true);
  std::vector<std::pair<double, Index>> losses;
  losses.reserve(mixture.size());
  for (Index s = 0; s < mixture.size(); ++s) {
    // What the log-likelihood loses at once if the others take this component's share.
    losses.emplace_back(static_cast<double>(likelihood_.domains()) * std::log1p(-mixture.shares[s]) -
                            sums.components[s].log_rest,
                        s);
  }
  std::vector<Index> components;
  for (const auto& [loss, s] : lowest(losses)) components.push_back(s);
  return components;
}

Mixture MixtureSearch::prune(Mixture mixture) {
  for (bool improved = true; improved && mixture.size() > 1;) {
    for (const Index s : weakest(mixture)) {
      Mixture smaller = run_em(without_component(mixture, s), kTrialRounds, mixture.bic);
      improved = smaller.bic < mixture.bic;
      if (!improved) continue;
      mixture = with_best_tails(std::move(smaller));
      break;
    }
  }
  return mixture;
}

Mixture MixtureSearch::improve(Mixture mixture, int patience) {
  return converge(prune(grow(with_best_tails(converge(std::move(mixture))), patience)));
}

Mixture MixtureSearch::with_count(Mixture mixture, Index count) {
  // EM can empty a new component, so the attempts are limited.
  for (Index attempts = 2 * std::abs(count - mixture.size()); attempts > 0 && mixture.size() != count;
       --attempts) {
    std::vector<Mixture> candidates;
    if (mixture.size() < count) {
      candidates = proposals(mixture);
    } else {
      for (const Index s : weakest(mixture)) candidates.push_back(without_component(mixture, s));
    }
    mixture = best_after_trials(std::move(candidates), HUGE_VAL);
  }
  return converge(tried_.contains(count) ? tried_.at(count) : mixture);
}

void MixtureSearch::descend(Mixture mixture) {
  // Past this the components that are left are plainly needed: each domain has lost half a unit of
  // log-likelihood.
  const double hopeless = mixture.bic + static_cast<double>(likelihood_.domains());
  while (mixture.size() > 1 && mixture.bic < hopeless) {
    const Covariance form = mixture.form;
    const Dense metric = likelihood_.sums(mixture, true).information;
    mixture = with_best_tails(
        run_em(in_form(with_nearest_joined(std::move(mixture), metric), form), kTrialRounds, best().bic));
  }
}

const Mixture& MixtureSearch::best() const {
  return std::ranges::min_element(tried_, {}, [](const auto& entry) { return entry.second.bic; })->second;
}

Mixture MixtureSearch::converge_best() {
  const Mixture found = converge(best());
  // A step of the covariance can lose a trifle, which must not put a rival ahead.
  Mixture kept = tried_.at(found.size());
  kept.has_converged = found.has_converged;
  return kept;
}

Mixture MixtureSearch::search(const Mixture& start) {
  const bool may_tilt = search_forms(start);
  // Rows of narrow components can stand in for a few wide or tilted ones, and no single step leads from one
  // to the other.
  if (shape_ == Shape::Robust && start.form != Covariance::Given) {
    const Mixture found = best();
    descend(found);
    if (may_tilt && found.form != Covariance::Unstructured) descend(in_form(found, Covariance::Unstructured));
  }
  return converge_best();
}

bool MixtureSearch::search_forms(const Mixture& start) {
  const Covariance form = start.form;
  const Index terms = start.covariance.rows();
  const bool has_one_form = is_isotropic(form) || form == Covariance::Given;
  Mixture best = improve(has_one_form ? start : single_component(Covariance::ScaledIsotropic, terms), 3);
  if (terms == 1 || has_one_form) return false;
  const auto consider = [&](Mixture from, int patience) {
    Mixture found = improve(std::move(from), patience);
    if (found.bic < best.bic) best = std::move(found);
  };
  // A form that is too narrow adds components, and a wide one hides them from the first splits. So each form
  // starts from the best that the narrower ones found, and also from one component.
  if (form != Covariance::Auto) {
    tried_.clear();
    improve(in_form(best, form), 1);
    improve(start, 2);
    return false;
  }
  consider(in_form(best, Covariance::Diagonal), 1);
  // Few domains support correlations only about one centre.
  if (!supports_correlations(terms)) {
    if (likelihood_.domains() > 2 * terms)
      with_best_tails(converge(single_component(Covariance::Unstructured, terms)));
    return false;
  }
  Mixture tilted = in_form(best, Covariance::Unstructured);
  if (is_large(tilted.form, terms)) {
    // Fewer components fit no better, so they can save only their own part of the penalty.
    tilted = converge(std::move(tilted));
    const double saved =
        static_cast<double>((tilted.size() - 1) * (terms + 1)) * std::log(likelihood_.domains());
    if (tilted.bic - saved > best.bic) return false;
  }
  consider(std::move(tilted), 1);
  consider(single_component(Covariance::Unstructured, terms), 2);
  if (best.form == Covariance::Unstructured) consider(in_form(best, Covariance::Diagonal), 2);
  return true;
}

}  // namespace hetra::diffs
