// A user's point u scores a learnware by sum_j log N(u_j; its mean, its variance) - log N(u_j; the market's),
// over the columns that they share. That is the shortlist's log ratio, with one point in place of each
// learnware's many.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "learnware/learnwares.hpp"
#include "learnware/mixture/shortlist.hpp"
#include "numerics/linear_algebra.hpp"
#include "support/hash.hpp"
#include "support/names.hpp"
#include "system/parallel.hpp"

namespace hetra::learnware {
namespace {

// Of the market's variance. It is added to a learnware's, so that one constant column cannot decide.
constexpr double kLeastVariance = 1e-3;
// In the market's deviations. A farther value tells no more, and its square must fit a float.
constexpr double kFarthestMean = 1e6;

constexpr Index kSievedShortlists = 8;

struct Moments {
  std::int32_t column;
  double mean = 0, variance = 0;
};

}  // namespace

Sieve::Profile::Profile(const Learnware& learnware) {
  require_valid({&learnware, 1});
  const Spec& spec = learnware.spec;
  const auto note = [&](char kind, const std::string& text) {
    layout.append(std::to_string(text.size())).append(1, kind).append(text);
  };
  const auto shares = row_shares(spec);
  for (Index j = 0; j < spec.points.columns(); ++j) {
    note(':', spec.columns[j]);
    columns.push_back(folded(spec.columns[j]));
    const auto values = as_dense(spec.points).col(j).array();
    const double mean = (values * as_vector(shares).array()).sum();
    moments.emplace_back(mean, ((values - mean).square() * as_vector(shares).array()).sum() +
                                   (spec.spread.empty() ? 0 : spec.spread[j] * spec.spread[j]));
  }
  for (const std::string& category : spec.categories) note('=', category);
  for (const auto& [column, unit] : spec.units) {
    note('[', column);
    note(']', unit);
  }
  digest = stable_hash(layout);
}

Sieve::Sieve(std::span<const Learnware> learnwares) {
  if (learnwares.empty()) require_valid(learnwares);
  const std::vector<Profile> profiles(learnwares.begin(), learnwares.end());
  std::vector<const Profile*> pointers(profiles.size());
  std::iota(pointers.begin(), pointers.end(), profiles.data());
  take(pointers, nullptr);
}

Sieve::Sieve(std::span<const Profile* const> profiles, const Rescaling& rescaling) {
  take(profiles, rescaling);
}

void Sieve::take(std::span<const Profile* const> profiles, const Rescaling& rescaling) {
  struct Layout {
    std::vector<std::int32_t> numbers;
    std::vector<std::pair<double, double>> changes;
  };
  std::unordered_map<std::string, std::int32_t> number_of;
  std::unordered_map<const Profile*, Layout, ByLayout, ByLayout> of_layout;
  std::vector<Moments> all;
  for (const Profile* profile : profiles) starts_.push_back(starts_.back() + std::ssize(profile->moments));
  all.reserve(starts_.back());
  entries_.reserve(starts_.back());
  for (Index place = 0; place < std::ssize(profiles); ++place) {
    const Profile* profile = profiles[place];
    auto& [numbers, changes] = of_layout[profile];
    if (numbers.empty() && rescaling) changes = rescaling(place);
    changes.resize(profile->columns.size(), {1, 0});
    while (numbers.size() < profile->columns.size()) {
      const auto [entry, is_new] =
          number_of.try_emplace(profile->columns[numbers.size()], std::ssize(columns_));
      if (is_new) columns_.push_back(entry->first);
      numbers.push_back(entry->second);
    }
    for (std::size_t j = 0; j < numbers.size(); ++j) {
      const auto [mean, variance] = profile->moments[j];
      const auto [factor, offset] = changes[j];
      all.push_back({numbers[j], factor * mean + offset, factor * factor * variance});
    }
  }
  means_.resize(columns_.size());
  deviations_.resize(columns_.size());
  std::vector<double> counts(columns_.size());
  for (const Moments& own : all) means_[own.column] += (own.mean - means_[own.column]) / ++counts[own.column];
  for (const Moments& own : all)
    deviations_[own.column] +=
        (own.variance + std::pow(own.mean - means_[own.column], 2)) / counts[own.column];
  for (double& deviation : deviations_)
    deviation = deviation > 0 && std::isfinite(deviation) ? std::sqrt(deviation) : 1;
  for (const auto& [column, mean, variance] : all) {
    const double relative =
        std::min(variance / std::pow(deviations_[column], 2), kFarthestMean) + kLeastVariance;
    entries_.push_back({column,
                        static_cast<float>(std::clamp((mean - means_[column]) / deviations_[column],
                                                      -kFarthestMean, kFarthestMean)),
                        static_cast<float>(0.5 / relative), std::log(static_cast<float>(relative)) / 2});
  }
}

std::vector<Index> Sieve::passing(const Spec& user_spec, const SearchOptions& options, int threads) const {
  user_spec.validate();
  // The sieve knows a category only by the levels that both sides have, so it may pass none.
  auto passed = size() > kLeastLearnwares && options.shortlist < size() / kSievedShortlists &&
                        !user_spec.columns.empty()
                    ? candidates(user_spec, kSievedShortlists * options.shortlist, threads)
                    : std::vector<Index>();
  if (!passed.empty()) return passed;
  passed.resize(size());
  std::iota(passed.begin(), passed.end(), 0);
  return passed;
}

std::vector<Index> Sieve::candidates(const Spec& user_spec, Index count, int threads) const {
  using Floats = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic>;
  const auto places = match_columns(columns_, user_spec.columns);
  Floats points(user_spec.points.rows(), user_spec.points.columns());
  for (std::size_t c = 0; c < places.size(); ++c) {
    if (places[c] < 0) continue;
    points.col(places[c]) = ((as_dense(user_spec.points).col(places[c]).array() - means_[c]) / deviations_[c])
                                .min(kFarthestMean)
                                .max(-kFarthestMean)
                                .cast<float>();
  }
  Floats ratios = Floats::Zero(points.rows(), size());
  std::vector<double> dimensions(size());
  // One learnware is too little work for a task.
  constexpr Index kLearnwaresEach = 64;
  backend::parallel_ranges(threads, size(), kLearnwaresEach, [&](Index begin, Index end) {
    for (Index l = begin; l < end; ++l) {
      for (Index at = starts_[l]; at < starts_[l + 1]; ++at) {
        const Entry& own = entries_[at];
        if (places[own.column] < 0) continue;
        const auto values = points.col(places[own.column]);
        ratios.col(l) +=
            0.5F * values.square() - own.half_precision * (values - own.mean).square() - own.log_deviation;
        ++dimensions[l];
      }
    }
  });
  return best_ranked(points.rows(), dimensions, count, threads, [&](Index u, std::span<double> row) {
    Eigen::Map<Eigen::ArrayXd>(row.data(), size()) = ratios.row(u).cast<double>();
  });
}

}  // namespace hetra::learnware
