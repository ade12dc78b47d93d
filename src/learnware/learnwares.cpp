#include "learnware/learnwares.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hetra::learnware {
namespace {

std::vector<double> as_shares(std::vector<double> amounts, double least) {
  const double largest = *std::max_element(amounts.begin(), amounts.end());
  for (double& amount : amounts) amount = std::max(amount, least * largest);
  const double total = std::accumulate(amounts.begin(), amounts.end(), 0.0);
  for (double& amount : amounts) amount /= total;
  return amounts;
}

}  // namespace

void require_valid(std::span<const Learnware> learnwares) {
  if (learnwares.empty()) throw DataError("the market has no learnwares");
  for (const Learnware& learnware : learnwares) {
    learnware.spec.validate();
    if (learnware.spec.columns.empty())
      throw DataError("the specification of '" + learnware.name + "' has no column names");
  }
}

std::vector<const Spec*> specs_of(std::span<const Learnware> learnwares, std::span<const Index> places) {
  std::vector<const Spec*> specs;
  for (const Index place : places) specs.push_back(&learnwares[place].spec);
  return specs;
}

std::vector<double> weight_shares(const Spec& spec) { return as_shares(spec.weights, 0); }

std::vector<double> row_shares(const Spec& spec) {
  return as_shares(
      spec.support.empty() ? spec.weights : std::vector<double>(spec.support.begin(), spec.support.end()),
      1e-9);
}

double effective_count(std::span<const double> shares) {
  double entropy = 0;
  for (const double share : shares) entropy -= share > 0 ? share * std::log(share) : 0;
  return std::exp(entropy);
}

std::vector<std::string> missing_columns(const Spec& learnware, std::span<const std::string> columns,
                                         std::span<const std::string> categories) {
  const auto places = match_columns(learnware.columns, columns);
  const auto in_her_category = match_categories(learnware.columns, categories);
  std::vector<std::string> lacked;
  for (std::size_t j = 0; j < places.size(); ++j) {
    if (places[j] < 0 && in_her_category[j] < 0) lacked.push_back(learnware.columns[j]);
  }
  return source_columns(lacked, learnware.categories);
}

std::vector<Index> source_places(const Spec& spec) {
  const auto category = match_categories(spec.columns, spec.categories);
  std::vector<std::string> sources = spec.columns;
  for (std::size_t j = 0; j < sources.size(); ++j) {
    if (category[j] >= 0) sources[j] = spec.categories[category[j]];
  }
  return match_columns(sources, source_columns(spec.columns, spec.categories));
}

std::vector<Match> ranked_matches(std::span<const Learnware> learnwares, std::span<const Index> places,
                                  std::span<const double> weights, const Spec& user_spec) {
  std::vector<Match> matches;
  matches.reserve(places.size());
  for (std::size_t i = 0; i < places.size(); ++i)
    matches.push_back({places[i], weights[i],
                       missing_columns(learnwares[places[i]].spec, user_spec.columns, user_spec.categories)});
  std::stable_sort(matches.begin(), matches.end(),
                   [](const Match& a, const Match& b) { return a.weight > b.weight; });
  return matches;
}

}  // namespace hetra::learnware
