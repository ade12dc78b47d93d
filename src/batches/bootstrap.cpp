#include <fmt/core.h>

#include <deque>
#include <numbers>

#include "batches/fitter.hpp"
#include "batches/single_fits.hpp"
#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "hetra/spelling.hpp"
#include "mixed/prediction/drawing.hpp"
#include "numerics/distributions.hpp"

namespace hetra::diffs {
namespace {

constexpr double kLowerTail = 0.025;
constexpr Index kMostReplicates = 10'000'000;

/// Each model's fits to the same replicates. The first has the report.
std::vector<ResponseFits> fit_replicates(const Context& context, const Model& model,
                                         std::initializer_list<const Refit*> refits,
                                         const BootstrapOptions& options) {
  const ResponseShare share(context.ranks(), options.replicates);
  return together_with_fallback(context, [&] {
    Drawing drawing(model, false);
    drawing.add((*refits.begin())->frame.rows);
    std::deque<Fitter> fitters;
    Work work{WorkKind::RowTasks};
    for (const Refit* refit : refits)
      work.operations += fitters.emplace_back(context, *refit).work(share.count, 0).operations;
    Job job(context, work);
    job.stage("bootstrap");
    const Drawing::Batches batches(drawing, job, options.seed);
    Index most = share.count;
    for (Fitter& fitter : fitters) {
      fitter.begin(job, share.count);
      most = std::min(most, fitter.block_size(drawing.rows()));
    }
    for (Index first = 0; first < share.count; first += most) {
      job.progress(first, share.count);
      const Index count = std::min(most, share.count - first);
      const auto drawn = batches.draw(share.first + first, count);
      const StagedBlock block{{drawn.data(), 1, drawing.rows()}, count};
      for (Fitter& fitter : fitters) fitter.start(block, first);
      for (Fitter& fitter : fitters) fitter.finish();
    }
    std::vector<ResponseFits> fits;
    fits.reserve(fitters.size());
    for (Fitter& fitter : fitters) fits.push_back(fitter.take_fits());
    fits[0].report = job.finish();
    return fits;
  });
}

/// The replicates that have failed would lie at one end, so they must be too few to move a bound far.
void require_few_failures(Index failed, const std::vector<ResponseFits>& fits) {
  const Index count = std::ssize(fits[0].models);
  if (10 * failed <= count) return;
  for (const ResponseFits& own : fits) {
    for (const ResponseFit& model : own.models) {
      if (std::isnan(model.log_likelihood))
        throw DataError(fmt::format(
            "{} of the {} replicates have no fit, which is too many to leave out. In the first, {}", failed,
            count, model.reason));
    }
  }
}

void require_right_family(const Model& model) {
  if (!model.nuisance.overdispersion) return;
  throw DataError(fmt::format(
      "the counts vary {:.2g} times as much as their family allows, so its replicates would be too regular; "
      "use {}, or add an effect for each row",
      model.nuisance.overdispersion.pearson, spelt("family", "negative-binomial")));
}

/// Efron's (1982) correction, in standard deviations. The estimate of a variance is mostly too low, and those
/// of its replicates are lower again: with 30 domains of counts, the plain percentiles cover only 85%. An
/// estimate of 0 says nothing of that.
double bias_of_variance(std::span<const double> replicates, double estimate) {
  constexpr double kLargestShare = 0.8;
  const auto below = std::ranges::count_if(replicates, [&](double value) { return value < estimate; });
  const auto others = std::ranges::count_if(replicates, [&](double value) { return value >= estimate; });
  if (below <= others) return 0;
  return -normal_upper_quantile(
      std::min(static_cast<double>(below) / static_cast<double>(below + others), kLargestShare));
}

/// The k-th of n values stands at k / (n + 1), as in Davison and Hinkley (1997). NaN does not count.
std::pair<double, double> percentiles(std::vector<double> values, double bias = 0) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return {NAN, NAN};
  const auto count = static_cast<double>(values.size());
  const auto at = [&](double deviations) {
    const double level = std::erfc(-(deviations + 2 * bias) / std::numbers::sqrt2) / 2;
    const double place = std::clamp(level * (count + 1) - 1, 0.0, count - 1);
    const auto below = values.begin() + static_cast<Index>(place);
    std::ranges::nth_element(values, below);
    return below + 1 == values.end()
               ? *below
               : std::lerp(*below, *std::min_element(below + 1, values.end()), place - std::floor(place));
  };
  const double reach = normal_upper_quantile(kLowerTail);
  return {at(-reach), at(reach)};
}

/// What the fit chose by itself holds for all replicates.
MixtureOptions as_fitted(MixtureOptions options, const Structure& structure, const Fit& fit) {
  if (options.covariance == Covariance::Auto && structure.covariance == Covariance::Auto &&
      fit.covariance != Covariance::Given)
    options.covariance = fit.covariance;
  if (options.errors == Errors::Auto && structure.visits.empty())
    options.errors = fit.correlation ? Errors::Ar1 : Errors::Independent;
  return options;
}

std::vector<double> response_of(const Refit& refit) {
  const auto column = as_dense(refit.frame.rows.rows).rightCols(1).reshaped();
  return {column.begin(), column.end()};
}

/// A stored model does not say which form of covariance it was asked for, but only one gives its likelihood.
std::unique_ptr<Refit> refit_of(const Context& alone, const FittedFrame& given) {
  const Model& model = given.model;
  const Likelihoods& stored = model.likelihoods;
  MixtureOptions options{.errors = !model.nuisance.visits.empty() ? Errors::Unstructured
                                   : model.correlation            ? Errors::Ar1
                                                                  : Errors::Independent,
                         .is_restricted = false,
                         .quadrature = traits_of(model.family).has_noise ? 0 : stored.nodes};
  using enum Covariance;
  for (const Covariance form : {Auto, Unstructured, Diagonal, ScaledIsotropic, Isotropic}) {
    if (stored.rows != given.frame.rows.rows.rows() ||
        (form == Auto && given.frame.structure.covariance == Auto))
      continue;
    options.covariance = form;
    auto refit = std::make_unique<Refit>(alone, given.frame, options, &model);
    const Likelihoods found = fit_alone(alone, *refit, response_of(*refit)).fit.likelihoods;
    if (found.parameters != stored.parameters || std::abs(found.maximum - stored.maximum) > 1e-2) continue;
    // The two likelihoods must be of one kind, and the replicates are measured as the data are.
    refit->options.quadrature = traits_of(model.family).has_noise ? 0 : 1;
    refit->needs_tests = false;
    return refit;
  }
  throw DataError("a model was not fitted to these rows: a new fit to them has another likelihood");
}

}  // namespace

void BootstrapOptions::validate() const {
  require(replicates >= 1 && replicates <= kMostReplicates,
          fmt::format("{} takes from 1 to {} replicates", spelt("bootstrap"), kMostReplicates));
}

Bootstrap bootstrap(const Context& context, ModelFrame frame, const Fit& fit, const Model& model,
                    const MixtureOptions& options, const BootstrapOptions& drawing) {
  drawing.validate();
  require_right_family(model);
  if (!fit.report.convergence.converged)
    throw DataError("the bootstrap needs a fit that has converged, but " + fit.report.convergence.reason);
  const MixtureOptions held = as_fitted(options, frame.structure, fit);
  const auto refit = context.ranks().together(
      [&] { return std::make_unique<Refit>(context, std::move(frame), held, &model); });
  refit->needs_tests = false;
  ResponseFits own = refit->blank_fits(1);
  refit->record(fit, model.terms, {}, 0, own);
  const auto all = fit_replicates(context, model, {refit.get()}, drawing);
  const ResponseFits& fits = all[0];

  const Index count = drawing.replicates;
  const Index terms = std::ssize(own.terms);
  Bootstrap found{count,
                  std::ranges::count_if(
                      fits.models, [](const ResponseFit& each) { return std::isnan(each.log_likelihood); }),
                  {},
                  Matrix(count, terms + fits.values.columns()),
                  fits.report};
  require_few_failures(found.failed, all);
  // A search widens the errors for doubt about the subgroups, which replicates that keep them would not show.
  const bool takes_t = traits_of(fit.family).has_noise || (fit.subgroups.size() > 1 && !fit.search.empty());
  std::vector<double> values(count);
  for (Index k = 0; k < terms; ++k) {
    const Coefficient& fitted = own.coefficients[k];
    for (Index r = 0; r < count; ++r) {
      const Coefficient& drawn = fits.coefficients[r * terms + k];
      found.estimates(r, k) = drawn.estimate;
      values[r] =
          takes_t ? fitted.estimate - fitted.std_error * (drawn.estimate - fitted.estimate) / drawn.std_error
                  : drawn.estimate;
    }
    const auto [lower, upper] = percentiles(values);
    found.intervals.push_back({own.terms[k], fitted.estimate, lower, upper});
  }
  for (Index k = 0; k < fits.values.columns(); ++k) {
    for (Index r = 0; r < count; ++r) found.estimates(r, terms + k) = values[r] = fits.values(r, k);
    const auto [lower, upper] = percentiles(
        std::isnan(own.values(0, k)) ? std::vector<double>() : values,
        own.parameters[k].kind == Parameter::Kind::Variance ? bias_of_variance(values, own.values(0, k)) : 0);
    found.intervals.push_back({own.parameters[k].name, own.values(0, k), lower, upper});
  }
  return found;
}

BootstrapTest bootstrap_test(const Context& context, FittedFrame smaller, FittedFrame larger,
                             const BootstrapOptions& drawing) {
  drawing.validate();
  require_right_family(larger.model);
  std::unique_ptr<Refit> null;
  std::unique_ptr<Refit> wider;
  Model model;
  double gain = 0;
  context.ranks().together([&] {
    const Context alone = context_alone(context, Device::Cpu, context.threads());
    null = refit_of(alone, smaller);
    wider = refit_of(alone, larger);
    const auto response = response_of(*null);
    if (response != response_of(*wider)) throw DataError("the two models take different rows of the table");
    const SingleFit fitted = fit_alone(alone, *null, response);
    model = make_model(fitted.summaries, fitted.fit);
    gain = fit_alone(alone, *wider, response).fit.log_likelihood - fitted.fit.log_likelihood;
  });
  const auto fits = fit_replicates(context, model, {null.get(), wider.get()}, drawing);
  BootstrapTest found{drawing.replicates, 0, 0, fits[0].report};
  double reached = 1;  // the data themselves
  for (Index r = 0; r < drawing.replicates; ++r) {
    const double drawn = fits[1].models[r].log_likelihood - fits[0].models[r].log_likelihood;
    found.failed += static_cast<Index>(std::isnan(drawn));
    // On a boundary many gains are 0 but for the optimisers' tolerance.
    reached += static_cast<double>(drawn >= gain - 1e-5);
  }
  require_few_failures(found.failed, fits);
  found.p_value = reached / static_cast<double>(1 + drawing.replicates - found.failed);
  return found;
}

}  // namespace hetra::diffs
