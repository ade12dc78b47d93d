// Results for domains, from the ranks that hold them to rank 0.
#include <algorithm>

#include "core/checks.hpp"
#include "core/linear_algebra.hpp"
#include "hetra/prediction.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// Domains that a rank sends at a time, so that rank 0 needs little more room than the result takes.
constexpr Index kAtOnce = 4096;

struct Results {
  std::vector<std::string> names;
  std::vector<Index> subgroup_of;
  Matrix values;
  std::vector<Matrix> series;
};

std::vector<std::string> to_first_rank(Communicator& ranks, std::string bytes) {
  std::vector<std::string> parts(ranks.size());
  parts[0] = std::move(bytes);
  return ranks.exchange(std::move(parts));
}

Results gather_results(Communicator& ranks, const Summaries& summaries, const std::vector<Index>& subgroup_of,
                       const Matrix& values, const std::vector<Matrix>& series = {}) {
  const Index own = summaries.domains();
  require(std::ssize(subgroup_of) == own && values.rows() == own,
          "the results are not those of these summaries");
  std::string bytes;
  for (const Index arrival : summaries.arrivals()) pack(bytes, arrival);
  std::vector<Index> arrivals;
  for (const std::string& part : to_first_rank(ranks, std::move(bytes))) {
    for (Unpacker from(part); from.has_more();) arrivals.push_back(from.take<Index>());
  }
  std::sort(arrivals.begin(), arrivals.end());

  Results all{std::vector<std::string>(arrivals.size()),
              std::vector<Index>(arrivals.size()),
              Matrix(std::ssize(arrivals), values.columns()),
              {}};
  const bool has_series = ranks.total(std::ssize(series)) > 0;
  const Index series_width = summaries.terms().size() + 2;
  if (has_series) all.series.resize(arrivals.size());
  for (Index first = 0; ranks.total(static_cast<Index>(first < own)) > 0; first += kAtOnce) {
    bytes = {};
    for (Index i = first; i < std::min(first + kAtOnce, own); ++i) {
      pack_all(bytes, summaries.arrivals()[i], summaries.names()[i], subgroup_of[i], values.row(i));
      if (has_series) pack(bytes, cells_of(series.at(i)));
    }
    for (const std::string& part : to_first_rank(ranks, std::move(bytes))) {
      for (Unpacker from(part); from.has_more();) {
        const Index place =
            std::lower_bound(arrivals.begin(), arrivals.end(), from.take<Index>()) - arrivals.begin();
        all.names[place] = from.take<std::string>();
        all.subgroup_of[place] = from.take<Index>();
        std::ranges::copy(from.take<std::vector<double>>(), all.values.row(place).begin());
        if (!has_series) continue;
        const auto cells = from.take<std::vector<double>>();
        all.series[place] =
            Matrix(MatrixView::row_major(cells.data(), std::ssize(cells) / series_width, series_width));
      }
    }
  }
  return all;
}

}  // namespace

WholeFit gather(const Context& context, const Summaries& summaries, Fit fit) {
  Communicator& ranks = context.ranks();
  if (ranks.size() == 1) return {summaries.names(), std::move(fit)};
  return ranks.together([&] {
    if (ranks.total(std::ssize(fit.probability)) > 0) {
      const Matrix column(MatrixView::row_major(fit.probability.data(), std::ssize(fit.probability), 1));
      const Matrix all = gather_results(ranks, summaries, fit.subgroup_of, column).values;
      fit.probability.assign(all.data(), all.data() + all.rows());
    }
    if (fit.probabilities.columns() > 0)
      fit.probabilities = gather_results(ranks, summaries, fit.subgroup_of, fit.probabilities).values;
    Results all = gather_results(ranks, summaries, fit.subgroup_of, fit.domain_coefficients);
    fit.subgroup_of = std::move(all.subgroup_of);
    fit.domain_coefficients = std::move(all.values);
    return WholeFit{std::move(all.names), std::move(fit)};
  });
}

Model gather(const Context& context, const Summaries& summaries, Model model) {
  Communicator& ranks = context.ranks();
  if (ranks.size() == 1) return model;
  ranks.together([&] {
    model.uncertain_membership = ranks.total(static_cast<Index>(model.uncertain_membership)) > 0;
    Results all = gather_results(ranks, summaries, model.subgroup_of, model.products, model.series);
    model.series = std::move(all.series);
    model.domains = std::move(all.names);
    model.subgroup_of = std::move(all.subgroup_of);
    model.products = std::move(all.values);
  });
  return model;
}

}  // namespace hetra::diffs
