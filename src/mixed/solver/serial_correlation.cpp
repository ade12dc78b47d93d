#include "mixed/solver/serial_correlation.hpp"

#include <algorithm>
#include <cmath>

#include "mixed/crossproducts/series.hpp"
#include "mixed/solver/reml.hpp"
#include "numerics/distributions.hpp"

namespace hetra::diffs {
namespace {

// The variable is log(correlation time / typical gap). At its ends, the correlation across that gap is 2e-9
// and 0.9997.
constexpr int kShortestTime = -3;
constexpr int kLongestTime = 8;
// They leave about 1e-5 of the variable, and for all domains 1e-3, which is well within its standard error.
constexpr int kSampleBits = 18;
constexpr int kAllBits = 11;
// The sample's estimate is nearer than this to that of all domains, unless the likelihood is flat.
constexpr double kSampleError = 0.5;

class Profile {
 public:
  struct Point {
    VarianceComponents components;
    double deviance;
  };

  Profile(const Job& job, const DomainSet& set, const MixtureOptions& options, std::span<const Index> labels,
          Covariance isotropic)
      : job_(job),
        backend_(backend_for(job, set)),
        series_(job, backend_, set),
        options_(options),
        isotropic_(isotropic),
        labels_(set.pick(labels)) {}

  [[nodiscard]] const Series& series() const { return series_; }

  /// With `start`, REML only refines that.
  [[nodiscard]] Point at(double time, Covariance form, const VarianceComponents* start = nullptr) const {
    const Sums sums = series_.decorrelated(time);
    const ReducedDomains domains(job_, backend_, DomainSet::all(sums));
    const Partition partition(domains, labels_);
    VarianceComponents components;
    if (options_.variances) {
      components = given_components(domains, *options_.variances);
    } else {
      components = start != nullptr ? refine_components(job_, domains, partition, *start)
                                    : estimate_components(job_, domains, partition, form, isotropic_);
    }
    const double deviance = pool(domains, partition, components.ratio).deviance(components.noise);
    return {std::move(components), deviance};
  }

 private:
  const Job& job_;
  backend::Backend& backend_;
  Series series_;
  const MixtureOptions& options_;
  Covariance isotropic_;
  std::vector<Index> labels_;
};

/// A grid, since the profile can have two optima, and then Brent's method about its best point.
double least_over_times(const std::function<double(double)>& deviance) {
  double best = kShortestTime;
  double least = HUGE_VAL;
  for (int x = kShortestTime; x <= kLongestTime; ++x) {
    const double found = deviance(x);
    if (found < least) best = x;
    least = std::min(least, found);
  }
  return brent_minimum(deviance, std::max<double>(best - 1, kShortestTime),
                       std::min<double>(best + 1, kLongestTime), kSampleBits);
}

}  // namespace

SerialCorrelation estimate_serial_correlation(const Job& job, const Sums& sums, const MixtureOptions& options,
                                              std::span<const Index> labels, Covariance isotropic) {
  Communicator& ranks = job.ranks();
  const DomainSet everything = DomainSet::all(sums);
  const Profile all(job, everything, options, labels, isotropic);
  const DomainSet chosen = everything.sample(ranks, options.sample, options.seed);
  const Profile sample(job, chosen, options, labels, isotropic);
  const double gap = sample.series().typical_gap();
  if (gap == 0 && options.errors == Errors::Ar1)
    throw DataError("too few domains have two rows for their serial correlation to be estimated");
  if (gap == 0) return {};
  const auto time_at = [&](double x) { return gap * std::exp(x); };

  // The time is first found under the widest form. If BIC then prefers a narrower one, it is found again.
  const auto best_for = [&](Covariance form) {
    return least_over_times([&](double x) { return sample.at(time_at(x), form).deviance; });
  };
  const Covariance widest = widest_form(options.covariance, ranks.total(chosen.size()), sums.varying());
  double x = best_for(widest);
  Profile::Point best = sample.at(time_at(x), options.covariance);
  const Covariance form = best.components.form;
  if (form != widest && !options.variances && sums.varying() > 1)
    best = sample.at(time_at(x = best_for(form)), form);

  // A time that is far below every gap makes the rows independent.
  constexpr double kNoTime = 1e-150;
  Profile::Point independent = sample.at(kNoTime, form);
  if (ranks.total(chosen.size()) < ranks.total(sums.size())) {
    const VarianceComponents start = best.components;
    const double centre = x;
    x += brent_minimum([&](double step) { return all.at(time_at(centre + step), form, &start).deviance; },
                       -kSampleError, kSampleError, kAllBits);
    best = all.at(time_at(x), form, &start);
    independent = all.at(kNoTime, form, &independent.components);
  }
  const double gain = independent.deviance - best.deviance;
  if (gain <= (options.errors == Errors::Auto ? std::log(ranks.total(everything.rows())) : 1e-6)) return {};

  SerialCorrelation found{time_at(x), all.series().decorrelated(time_at(x)), {}};
  found.sums.folds = all.series().decorrelated_folds(found.time);
  if (x > kLongestTime - 0.01) {
    found.notes.add(
        NoteKind::Boundary,
        "boundary fit: the autocorrelation is at its upper limit. The noise is a random walk, so its "
        "variance and that of the domains' levels cannot be told apart");
  }
  return found;
}

}  // namespace hetra::diffs
