#include "mixed/inference/gathering.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "hetra/prediction.hpp"
#include "numerics/linear_algebra.hpp"
#include "support/names.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// Domains that a rank sends at a time, so that rank 0 needs little more room than the result takes.
constexpr Index kAtOnce = 4096;
// Every rank holds the hashes of all, and so many take 8 MB.
constexpr Index kMostHashes = 1'000'000;

std::uint64_t hash_of_name(const std::string& domain) { return stable_hash(name_key(domain)); }

struct Results {
  std::vector<std::string> names;
  std::vector<Index> subgroup_of;
  Matrix values;
  std::vector<Matrix> series;
};

class Gathering {
 public:
  Gathering(Communicator& ranks, OwnDomains own, GatherTo to, const DomainsElsewhere& elsewhere)
      : ranks_(ranks), own_(own), to_(to), total_(ranks.total(std::ssize(own.names))) {
    require_agreement(ranks, "place to gather in", to);
    require(own.arrivals.size() == own.names.size() && total_ == std::ssize(own.names) + elsewhere.count,
            "to gather, each of the fit's ranks must give its own domains and results");
    std::string bytes;
    for (const Index arrival : own.arrivals) pack(bytes, arrival);
    for (const std::string& part : deliver(std::move(bytes))) {
      for (Unpacker from(part); from.has_more();) arrivals_.push_back(from.take<Index>());
    }
    std::ranges::sort(arrivals_);
  }

  [[nodiscard]] Results of(const std::vector<Index>& subgroup_of, const Matrix& values,
                           const std::vector<Matrix>& series = {}) const {
    const Index own = std::ssize(own_.names);
    require(std::ssize(subgroup_of) == own && values.rows() == own,
            "the results are not those of the fitted domains; gather before you calibrate new ones");
    const bool has_series = ranks_.total(std::ssize(series)) > 0;
    Results all{std::vector<std::string>(arrivals_.size()), std::vector<Index>(arrivals_.size()),
                Matrix(std::ssize(arrivals_), values.columns()),
                std::vector<Matrix>(has_series ? arrivals_.size() : 0)};
    for (Index first = 0; ranks_.total(static_cast<Index>(first < own)) > 0; first += kAtOnce) {
      std::string bytes;
      for (Index i = first; i < std::min(first + kAtOnce, own); ++i) {
        pack_all(bytes, own_.arrivals[i], own_.names[i], subgroup_of[i], values.row(i));
        if (has_series) pack_all(bytes, series.at(i).columns(), cells_of(series[i]));
      }
      for (const std::string& part : deliver(std::move(bytes))) take(Unpacker(part), all);
    }
    return all;
  }

  /// What this rank lacks afterwards.
  [[nodiscard]] DomainsElsewhere left(DomainsElsewhere before) const {
    if (std::ssize(arrivals_) == total_) return {};
    return {total_, std::move(before.hashes)};
  }

 private:
  [[nodiscard]] std::vector<std::string> deliver(std::string bytes) const {
    if (to_ == GatherTo::AllRanks) return ranks_.all_gather(std::move(bytes));
    std::vector<std::string> parts(ranks_.size());
    parts[0] = std::move(bytes);
    return ranks_.exchange(std::move(parts));
  }

  void take(Unpacker from, Results& all) const {
    while (from.has_more()) {
      const Index place = std::ranges::lower_bound(arrivals_, from.take<Index>()) - arrivals_.begin();
      all.names[place] = from.take<std::string>();
      all.subgroup_of[place] = from.take<Index>();
      std::ranges::copy(from.take<std::vector<double>>(), all.values.row(place).begin());
      if (all.series.empty()) continue;
      const auto series_width = from.take<Index>();
      const auto cells = from.take<std::vector<double>>();
      all.series[place] =
          Matrix(MatrixView::row_major(cells.data(), std::ssize(cells) / series_width, series_width));
    }
  }

  Communicator& ranks_;
  OwnDomains own_;
  GatherTo to_;
  Index total_;
  std::vector<Index> arrivals_;  ///< of the domains that this rank receives, sorted
};

}  // namespace

bool DomainsElsewhere::may_include(const std::string& domain) const {
  return count > 0 && (hashes.empty() || std::ranges::binary_search(hashes, hash_of_name(domain)));
}

DomainsElsewhere domains_elsewhere(Communicator& ranks, std::span<const std::string> own) {
  const Index total = ranks.total(std::ssize(own));
  DomainsElsewhere elsewhere{total - std::ssize(own)};
  if (ranks.size() == 1 || total > kMostHashes) return elsewhere;
  for (const std::string& name : own) elsewhere.hashes.push_back(hash_of_name(name));
  elsewhere.hashes = joined(ranks, elsewhere.hashes);
  std::ranges::sort(elsewhere.hashes);
  return elsewhere;
}

WholeFit gather(const Context& context, OwnDomains own, Fit fit, GatherTo to) {
  Communicator& ranks = context.ranks();
  if (ranks.size() == 1 && fit.elsewhere.count == 0)
    return {{own.names.begin(), own.names.end()}, std::move(fit)};
  return ranks.together([&] {
    const Gathering gathering(ranks, own, to, fit.elsewhere);
    if (ranks.total(std::ssize(fit.probability)) > 0) {
      const Matrix column(MatrixView::row_major(fit.probability.data(), std::ssize(fit.probability), 1));
      const Matrix all = gathering.of(fit.subgroup_of, column).values;
      fit.probability.assign(all.data(), all.data() + all.rows());
    }
    if (fit.probabilities.columns() > 0)
      fit.probabilities = gathering.of(fit.subgroup_of, fit.probabilities).values;
    if (fit.suggested)
      fit.suggested->subgroup_of = gathering.of(fit.suggested->subgroup_of, fit.effect_errors).subgroup_of;
    fit.effect_errors = gathering.of(fit.subgroup_of, fit.effect_errors).values;
    Results all = gathering.of(fit.subgroup_of, fit.domain_coefficients);
    fit.subgroup_of = std::move(all.subgroup_of);
    fit.domain_coefficients = std::move(all.values);
    fit.elsewhere = gathering.left(std::move(fit.elsewhere));
    return WholeFit{std::move(all.names), std::move(fit)};
  });
}

Model gather(const Context& context, OwnDomains own, Model model, GatherTo to) {
  Communicator& ranks = context.ranks();
  if (ranks.size() == 1 && model.elsewhere.count == 0) return model;
  ranks.together([&] {
    const Gathering gathering(ranks, own, to, model.elsewhere);
    model.uncertain_membership = ranks.total(static_cast<Index>(model.uncertain_membership)) > 0;
    if (model.support.columns() > 0) model.support = gathering.of(model.subgroup_of, model.support).values;
    ranks.sum(model.totals);
    Results all = gathering.of(model.subgroup_of, model.products, model.series);
    model.series = std::move(all.series);
    model.domains = std::move(all.names);
    model.subgroup_of = std::move(all.subgroup_of);
    model.products = std::move(all.values);
    model.elsewhere = gathering.left(std::move(model.elsewhere));
  });
  return model;
}

}  // namespace hetra::diffs
