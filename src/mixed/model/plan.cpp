#include <fmt/format.h>

#include <array>
#include <numbers>

#include "core/checks.hpp"
#include "hetra/diffs.hpp"
#include "hetra/spelling.hpp"
#include "shared/families.hpp"

namespace hetra::diffs {
namespace {

constexpr Index kMostNodes = 100;

void refuse(bool clashes, std::string_view one, std::string_view other, std::string_view reason) {
  if (clashes) throw InvalidArgument(fmt::format("{} cannot be combined with {}: {}", one, other, reason));
}

/// The option that makes it what it is.
std::string option_for(Distribution family) {
  return family.kind == Family::Gaussian && family.link != Link::Identity
             ? spelt("link", name_of(family.link))
             : spelt("family", traits_of(family).name);
}

void validate_family(const Plan& plan) {
  const FamilyTraits& traits = traits_of(plan.family);
  const std::string of_family = spelt("family", traits.name);
  std::vector<std::string_view> links;
  for (std::size_t k = 0; k < link_names().size(); ++k) {
    if (traits.takes(static_cast<Link>(k))) links.push_back(link_names()[k]);
  }
  refuse(!traits.takes(plan.family.link), of_family, spelt("link", name_of(plan.family.link)),
         fmt::format("its links are {}", fmt::join(links, ", ")));
  refuse(plan.family.zeros != Zeros::Plain && !traits.is_count && !traits.has_trials && !traits.is_positive,
         of_family, spelt("zero"), "extra zeros are for counts, binomial trials and gamma responses");
  require(plan.family.zeros != Zeros::Inflated || !traits.is_positive,
          "this family has no zeros of its own, so its extra ones are a hurdle");
  refuse(plan.has_dispersion_terms && !traits.has_noise && !traits.has_dispersion, of_family,
         spelt("dispersion"),
         "its mean fixes a row's variance. The Gaussian, negative binomial and gamma families have a "
         "dispersion");
  refuse(plan.noise_variance.value_or(1) != 1 && !traits.has_noise, option_for(plan.family),
         spelt("noise-variance"), "the family sets a row's variance, so only the value 1 is possible");
  require(plan.nodes >= 0 && plan.nodes <= kMostNodes,
          fmt::format("{} is auto, or from 1 to {}", spelt("quadrature"), kMostNodes));
}

void validate_noise(const Plan& plan) {
  const bool is_unstructured = plan.errors == Errors::Unstructured;
  const std::string of_errors = spelt("errors", is_unstructured ? "unstructured" : "ar1");
  const bool has_noise = traits_of(plan.family).has_noise;
  require(plan.has_times || (plan.errors != Errors::Ar1 && !is_unstructured),
          fmt::format("{} needs the rows' times, from {}", of_errors, spelt("time")));
  refuse(plan.is_serial() && !has_noise, option_for(plan.family), spelt("time"),
         "AR(1) describes normal noise, and this family has none besides its own. Let the slope in time vary "
         "instead");
  refuse(is_unstructured && !has_noise, option_for(plan.family), of_errors,
         "that is a covariance of normal noise. Give each visit a random effect instead");
  refuse(is_unstructured && (plan.has_effects || plan.has_factors), of_errors, "random effects",
         fmt::format("it already holds all that a domain's effects would add. Write a formula without a bar, "
                     "and give {}",
                     spelt("domain")));
  refuse(is_unstructured && plan.has_dispersion_terms, of_errors, spelt("dispersion"),
         "each visit has its own variance already");
  refuse(plan.noise_variance && plan.has_dispersion_terms && has_noise, spelt("noise-variance"),
         spelt("dispersion"), "one gives what the other estimates");
}

}  // namespace

Distribution::Distribution(Family family)
    : kind(family), link(families()[static_cast<std::size_t>(family)].usual_link) {}

std::span<const FamilyTraits> families() { return backend::Families::kTraits; }

std::span<const std::string_view> link_names() {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"identity", "log", "logit", "probit", "cloglog", "inverse"});
  return kNames;
}

const FamilyTraits& traits_of(Distribution family) {
  static constexpr FamilyTraits kWithLink = [] {
    FamilyTraits traits = backend::GaussianFamily::kTraits;
    traits.title = "Gaussian";
    traits.has_dispersion = std::exchange(traits.has_noise, false);
    return traits;
  }();
  const FamilyTraits& usual = families()[static_cast<std::size_t>(family.kind)];
  return usual.has_noise && family.link != usual.usual_link ? kWithLink : usual;
}

double mean_at(Distribution family, double predictor) {
  const FamilyTraits& traits = traits_of(family);
  if (family.link == Link::Identity) return traits.has_noise || !(predictor < 0) ? predictor : 0;
  if (family.link == Link::Inverse) return predictor <= 0 ? HUGE_VAL : 1 / predictor;
  if (family.link == Link::Logit) return 1 / (1 + std::exp(-predictor));
  if (family.link == Link::Probit) return std::erfc(-predictor / std::numbers::sqrt2) / 2;
  const double mean = family.link == Link::Cloglog ? -std::expm1(-std::exp(predictor)) : std::exp(predictor);
  return traits.has_trials ? std::min(mean, 1.0) : mean;
}

Plan Structure::plan(bool has_times, bool has_factors) const {
  return {.family = family,
          .has_times = has_times,
          .has_factors = has_factors,
          .errors = visits.empty() ? Errors::Auto : Errors::Unstructured,
          .has_effects = has_effects,
          .has_dispersion_terms = !dispersion.empty()};
}

void Plan::validate() const {
  validate_family(*this);
  constexpr std::string_view kSums = "summaries in place of rows";
  constexpr std::string_view kReweighted =
      "each row's weight depends on the estimates, so no sums that are made before the fit can stand for the "
      "rows";
  const bool has_sums = source != Source::Rows;
  refuse(has_sums && !traits_of(family).has_noise, option_for(family), kSums, kReweighted);
  refuse(has_sums && has_dispersion_terms, spelt("dispersion"), kSums, kReweighted);
  refuse(has_sums && has_times, spelt("time"), kSums,
         "the sums that it needs depend on the correlation, which is known only after the fit");
  refuse(has_sums && !data_dependent_term.empty(), data_dependent_term, kSums,
         "its constants come from all rows, so each site's sums would be of another term");
  validate_noise(*this);
  refuse(!has_effects && noise_variance, "a formula without a bar", spelt("effect-variance"),
         "it has no random effects");
  refuse(is_pairwise && source == Source::PooledSums, spelt("method", "pairwise"), "these summaries",
         "it needs each domain's own products of the global terms, and they pool them");
}

}  // namespace hetra::diffs
