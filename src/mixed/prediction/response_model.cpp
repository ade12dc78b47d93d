#include "mixed/prediction/response_model.hpp"

#include <boost/random/binomial_distribution.hpp>
#include <boost/random/gamma_distribution.hpp>
#include <boost/random/poisson_distribution.hpp>
#include <numbers>

#include "core/checks.hpp"
#include "numerics/distributions.hpp"
#include "numerics/gauss_hermite.hpp"
#include "support/names.hpp"

namespace hetra::diffs {

using backend::Outcome;

ResponseModel::ResponseModel(const Model& model)
    : family_(model.family), traits_(traits_of(model.family)), nuisance_(model.nuisance) {
  for (const std::string& category : nuisance_.categories) scores_.push_back(number_in(category));
  if (!as_vector(scores_).allFinite() || !std::ranges::is_sorted(scores_))
    std::iota(scores_.begin(), scores_.end(), 1);
}

Outcome ResponseModel::outcome(const RowDetails& details, double y) const {
  const auto& dispersion = nuisance_.dispersion;
  const auto& zero = nuisance_.zero;
  const std::span<const double> terms = details.nuisance_terms;
  const auto is_intercept = [](const std::string& term) { return term == kInterceptName; };
  require(terms.empty() ? traits_.has_noise || (std::ranges::all_of(dispersion.terms, is_intercept) &&
                                                std::ranges::all_of(zero.terms, is_intercept))
                        : terms.size() == dispersion.terms.size() + zero.terms.size(),
          "a row needs a value for each term of the dispersion and of the zeros; predict a table");
  if (traits_.has_noise) return {y, details.weight * nuisance_.weight(terms, details.time)};
  Outcome row{y, details.weight * details.trials, details.trials, dispersion.predictor(terms),
              zero.predictor(terms.empty() ? terms : terms.subspan(dispersion.terms.size()))};
  if (!traits_.is_ordinal) return row;
  const auto& thresholds = nuisance_.thresholds.coefficients;
  const auto category = static_cast<std::size_t>(y);
  row.first = category < thresholds.size() ? thresholds[category].estimate : HUGE_VAL;
  row.second = category > 0 ? thresholds.at(category - 1).estimate : -HUGE_VAL;
  return row;
}

double ResponseModel::score(double y) const {
  return traits_.is_ordinal && !std::isnan(y) ? scores_.at(static_cast<std::size_t>(y)) : y;
}

double ResponseModel::chance_of_extra_zero(const Outcome& row) const {
  return family_.zeros == Zeros::Plain ? 0 : 1 / (1 + std::exp(-row.second));
}

double ResponseModel::chance_of(Outcome row, double y, double predictor) const {
  row.y = y;
  return std::exp(
      backend::log_density<backend::Jet>(family_, row, {{predictor}, {row.first}, {row.second}}).value +
      backend::row_constant(family_.kind, row, {row.first}).value);
}

double ResponseModel::shape(const Outcome& row, double mean) const {
  double found = 0;
  backend::Families::visit(family_.kind, [&](auto entry) { found = entry.shape(mean, std::exp(row.first)); });
  return found;
}

std::vector<double> ResponseModel::probabilities(double predictor) const {
  std::vector<double> found(scores_.size());
  for (std::size_t k = 0; k < found.size(); ++k) {
    const auto y = static_cast<double>(k);
    found[k] = std::fmax(chance_of(outcome({}, y), y, predictor), 0.0);
  }
  return found;
}

std::pair<double, double> ResponseModel::moments(const Outcome& row, double predictor) const {
  if (traits_.is_ordinal) {
    const auto chances = probabilities(predictor);
    const double mean = as_vector(chances).dot(as_vector(scores_));
    return {mean, as_vector(chances).dot((as_vector(scores_).array() - mean).square().matrix())};
  }
  const double mean = mean_at(family_, predictor);
  const double variance = traits_.has_trials ? mean * (1 - mean) / row.trials
                          : traits_.is_count || traits_.is_positive
                              ? mean * ((traits_.is_count ? 1 : 0) + mean / shape(row, mean))
                              : std::exp(row.first);
  if (family_.zeros == Zeros::Plain) return {mean, variance};
  const double passing = family_.zeros == Zeros::Hurdle ? 1 - chance_of(row, 0, predictor) : 1;
  const double kept = 1 - chance_of_extra_zero(row);
  // With a vanishing mean, a row that passes the hurdle has a single event.
  if (!(passing > 1e-10)) return {kept / row.trials, kept * (1 - kept) / (row.trials * row.trials)};
  const double share = kept / passing;
  return {share * mean, share * (variance + (1 - share) * mean * mean)};
}

double ResponseModel::category_bound(double predictor, double variance, double level) const {
  static const Dense rule = gauss_hermite(15);
  const auto& thresholds = nuisance_.thresholds.coefficients;
  const auto is_short = [&](const Coefficient& threshold) {
    double below = 0;
    for (Index k = 0; k < rule.rows(); ++k)
      below +=
          rule(k, 1) * mean_at(family_, threshold.estimate - predictor - rule(k, 0) * std::sqrt(variance));
    return below < level;
  };
  return scores_[std::ranges::partition_point(thresholds, is_short) - thresholds.begin()];
}

double ResponseModel::bound(const Outcome& row, double predictor, double variance, double z) const {
  const double mean = mean_at(family_, predictor);
  // The inverse link falls.
  const double shifted = predictor + (family_.link == Link::Inverse ? -z : z) * std::sqrt(variance);
  double level = std::erfc(-z / std::numbers::sqrt2) / 2;
  if (traits_.is_ordinal) return category_bound(predictor, variance, level);
  if (traits_.has_trials) return moments(row, shifted).first;
  const double moved = mean_at(family_, shifted);
  if (!traits_.is_count && !traits_.is_positive)
    return mean + std::copysign(std::hypot(moved - mean, z * std::exp(row.first / 2)), z);
  // A normal logarithm with the same quantile on this side.
  if (family_.link != Link::Log) variance = std::pow(std::log(moved / mean) / z, 2);
  if (!std::isfinite(variance)) return moved;
  const double log_mean = family_.link == Link::Log ? predictor : std::log(mean);
  const double least = family_.zeros == Zeros::Hurdle && traits_.is_count ? 1 : 0;
  if (family_.zeros != Zeros::Plain) {
    const double extra = chance_of_extra_zero(row);
    if (level <= extra) return 0;
    const double passing = least > 0 ? 1 - chance_of(row, 0, predictor) : 1;
    z = normal_upper_quantile(std::clamp(passing * (1 - level) / (1 - extra), 1e-12, 1 - 1e-12));
  }
  const Overdispersion& excess = nuisance_.overdispersion;
  const double mixing = excess ? 1 / (excess.linear / mean + excess.quadratic) : shape(row, mean);
  return std::max(least, std::isfinite(mixing)
                             ? gamma_mixture_quantile(log_mean, variance, mixing, traits_.is_count, z)
                             : count_quantile(log_mean, variance, z));
}

double ResponseModel::draw_plain(const Outcome& row, double predictor, Random& random) const {
  if (traits_.is_ordinal) {
    const double level = uniform(random);
    const auto& thresholds = nuisance_.thresholds.coefficients;
    const auto is_below = [&](const Coefficient& each) {
      return mean_at(family_, each.estimate - predictor) < level;
    };
    return static_cast<double>(std::ranges::partition_point(thresholds, is_below) - thresholds.begin());
  }
  double mean = mean_at(family_, predictor);
  if (traits_.has_trials) {
    const auto trials = static_cast<Index>(std::clamp(std::round(row.trials), 1.0, 1e15));
    return static_cast<double>(boost::random::binomial_distribution<Index>(trials, mean)(random)) /
           static_cast<double>(trials);
  }
  if (!traits_.is_count && !traits_.is_positive) return mean + std::exp(row.first / 2) * Normal()(random);
  if (const double mixing = shape(row, mean); is_positive(mixing))
    mean *= boost::random::gamma_distribution<>(mixing)(random) / mixing;
  // Whole numbers end there.
  if (!traits_.is_count || !is_positive(mean) || mean >= 1e15) return mean;
  return static_cast<double>(boost::random::poisson_distribution<Index>(mean)(random));
}

double ResponseModel::draw(const Outcome& row, double predictor, Random& random) const {
  if (family_.zeros != Zeros::Plain && uniform(random) < chance_of_extra_zero(row)) return 0;
  if (family_.zeros != Zeros::Hurdle || traits_.is_positive) return draw_plain(row, predictor, random);
  const double passing = 1 - chance_of(row, 0, predictor);
  while (passing > 0.1) {
    if (const double y = draw_plain(row, predictor, random); y != 0) return y;
  }
  // So few draws would pass that it is quicker to add up the chances. Rounding may leave some over.
  constexpr double kMostEvents = 1e6;
  double events = 1;
  double rest = passing * uniform(random);
  while (events < (traits_.has_trials ? row.trials : kMostEvents)) {
    const double chance = chance_of(row, events / row.trials, predictor);
    rest -= chance;
    if (!is_positive(rest) || chance <= 1e-14 * passing) break;
    ++events;
  }
  return events / row.trials;
}

}  // namespace hetra::diffs
