#include "subgroups/pairwise/domain_gls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/job.hpp"
#include "core/staging.hpp"
#include "mixed/crossproducts/centring.hpp"
#include "mixed/crossproducts/sums.hpp"

namespace hetra::diffs {
namespace {

std::string why_singular(const Sums& sums, Index domain, Index term) {
  const Terms& terms = sums.terms;
  const Index rows = sums.rows[domain];
  if (rows < terms.size()) {
    return fmt::format("it has {} row{} for {} terms", rows, rows == 1 ? "" : "s", terms.size());
  }
  const Index p = std::ssize(terms.global);
  return fmt::format("within it, '{}' is zero or a combination of the other terms",
                     term < p ? terms.global[term] : terms.varying[term - p]);
}

/// The covariance of a varying intercept depends on the global terms' origins, in a way that the back end's q
/// x q block cannot undo. So there they are taken raw.
Centring gls_centring(const Sums& sums) {
  Centring centring = sums.centring;
  if (centring.intercept >= sums.global()) std::fill_n(centring.origin.begin(), sums.global(), 0.0);
  return centring;
}

void uncentre_estimates(DomainEstimates& estimates, const Sums& sums, const Centring& centring) {
  if (centring.origin.empty()) return;
  const Dense to_raw = effects_to_raw(centring, sums.global(), sums.varying());
  for (Index i = 0; i < sums.size(); ++i) {
    if (estimates.dependent_term[i] >= 0) continue;
    uncentre(estimates.coefficients.row(i), centring);
    Eigen::Map<Dense> covariance(estimates.covariances.row(i).data(), sums.varying(), sums.varying());
    covariance = sandwich(to_raw, covariance);
  }
}

}  // namespace

DomainEstimates domain_gls(const Job& job, const Sums& sums, const Variances& variances) {
  const Index domains = sums.size();
  const Index p = std::ssize(sums.terms.global);
  const Index q = std::ssize(sums.terms.varying);
  DomainEstimates estimates{
      Matrix(domains, p + q), Matrix(domains, q * q), std::vector<std::int32_t>(domains), {}};
  if (domains == 0) return estimates;
  backend::Backend& backend = job.backend();
  const Centring centring = gls_centring(sums);
  const Dense centred_effects =
      sandwich(effects_to_centred(centring, p, q), as_dense(variances.effect_covariance));
  const Input<> effect_covariance(backend, view_of(centred_effects));
  const Index cells = sums.width() * sums.width();
  // On the host, the whole matrices are still in the cache when they are read.
  const Index most = std::min(backend.on_host() ? 1 + (Index{1} << 19) / cells : domains,
                              job.rows_at_once(2 * cells * Index{sizeof(double)}));
  Matrix grams(0, cells);
  for (Index first = 0; first < domains; first += most) {
    const Index count = std::min(most, domains - first);
    const Output<> coefficients(backend,
                                std::span(estimates.coefficients.row(first).data(), count * (p + q)));
    const Output<> covariances(backend, std::span(estimates.covariances.row(first).data(), count * q * q));
    const Output<std::int32_t> dependent_term(backend,
                                              std::span(estimates.dependent_term).subspan(first, count));
    grams.resize_rows(0);
    for (Index i = first; i < first + count; ++i) grams.append_row(sums.square(i, centring));
    backend.domain_gls(
        {Input<>(backend, grams).data(), count, p, q, variances.noise, effect_covariance.data()},
        {coefficients.data(), covariances.data(), dependent_term.data()});
    coefficients.fetch();
    covariances.fetch();
    dependent_term.fetch();
  }

  // With fewer rows than terms, rounding alone can keep a pivot above the back end's tolerance.
  for (Index i = 0; i < domains; ++i) {
    if (sums.rows[i] >= p + q || estimates.dependent_term[i] >= 0) continue;
    estimates.dependent_term[i] = static_cast<std::int32_t>(sums.rows[i]);
    std::ranges::fill(estimates.coefficients.row(i), 0.0);
    std::ranges::fill(estimates.covariances.row(i), 0.0);
  }
  uncentre_estimates(estimates, sums, centring);
  return estimates;
}

void require_full_rank(const Sums& sums, const DomainEstimates& estimates) {
  constexpr std::size_t kMostNamed = 10;
  std::vector<Index> singular;
  for (Index i = 0; i < sums.size(); ++i) {
    if (estimates.dependent_term[i] >= 0) singular.push_back(i);
  }
  if (singular.empty()) return;
  std::string message = fmt::format("domain '{}' is singular: {}", sums.names[singular[0]],
                                    why_singular(sums, singular[0], estimates.dependent_term[singular[0]]));
  for (std::size_t k = 1; k < std::min(singular.size(), kMostNamed); ++k) {
    message += fmt::format("{}'{}'", k == 1 ? "; so too " : ", ", sums.names[singular[k]]);
  }
  if (singular.size() > 1) message += fmt::format(" ({} of {} domains in all)", singular.size(), sums.size());
  throw DataError(message + ". The mixture method can fit such domains");
}

DomainEstimates estimate_domains(const Context& context, const Summaries& summaries,
                                 const Variances& variances) {
  if (summaries.domains() == 0) throw DataError("there are no rows to fit");
  require(summaries.structure().plan(false, !summaries.sums().kept.factors.empty()).is_direct(),
          "a domain has estimates of its own only in a Gaussian model without further factors");
  variances.validate(std::ssize(summaries.terms().varying));
  const Work work{WorkKind::DomainGls,
                  size_product(summaries.domains(), solve_operations(summaries.terms().size())),
                  size_product(summaries.domains(), summaries.sums().grams.columns(), sizeof(double)), 3};
  return with_fallback(context, [&] {
    Job job(context, work);
    job.stage("domain GLS");
    DomainEstimates estimates = domain_gls(job, summaries.sums(), variances);
    estimates.report = job.finish();
    return estimates;
  });
}

}  // namespace hetra::diffs
