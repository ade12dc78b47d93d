#include "mixed/model/observations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/checks.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {
namespace {

/// The lists that have a number for each row, with what stands in an empty one.
constexpr std::array<std::pair<std::vector<double> Observations::*, double>, 4> kLists{
    {{&Observations::weights, 1},
     {&Observations::trials, 1},
     {&Observations::offsets, 0},
     {&Observations::times, 0}}};

void require_levels(const Levels& levels, Index rows, Index least) {
  const auto is_level = [&](Index level) { return level >= least && level < std::ssize(levels.names); };
  require(std::ssize(levels.of_row) == rows && std::ranges::all_of(levels.of_row, is_level),
          fmt::format("each row needs one of the levels of '{}'", levels.name));
}

bool is_place(double value, std::size_t count) {
  return value >= 0 && value < static_cast<double>(count) && value == std::floor(value);
}

Matrix picked_rows(const Matrix& values, std::span<const Index> rows) {
  Matrix chosen(0, values.columns());
  chosen.reserve_rows(std::ssize(rows));
  for (std::size_t k = 0; k < rows.size() && values.columns() > 0; ++k)
    chosen.append_row(values.row(rows[k]));
  return chosen;
}

void append_cells(Matrix& all, std::span<const double> cells) {
  for (; !cells.empty(); cells = cells.subspan(all.columns())) all.append_row(cells.first(all.columns()));
}

template <class T>
void extend(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

void validate(const Observations& observations, const Structure& structure) {
  const Index count = observations.rows.rows();
  const FamilyTraits& traits = traits_of(structure.family);
  for (const auto& [list, usual] : kLists) {
    const auto& values = observations.*list;
    require(values.empty() || std::ssize(values) == count,
            "weights, trials, offsets and times need a value for each row");
    require_finite<double>(values, "the weights, trials, offsets and times");
    require(usual == 0 || std::ranges::all_of(values, is_positive), "weights and trials must be positive");
  }
  require(observations.trials.empty() || traits.has_trials, "only a binomial response has trials");
  require_levels(observations.domains, count, 0);
  require(std::ranges::is_partitioned(observations.factors, &Factor::is_random),
          "the random factors must come first");
  for (const Factor& factor : observations.factors) {
    require_levels(factor.levels, count, factor.is_random() ? 0 : -1);
    require((factor.values.columns() == 0 && factor.width() == 1) ||
                (factor.values.rows() == count && factor.values.columns() == factor.width()),
            fmt::format("each row needs a value for each term of '{}'", factor.levels.name));
    require_finite(cells_of(factor.values), "the factors' values");
    require(factor.blocks.empty() || std::ssize(factor.blocks) == factor.width(),
            "each of a factor's terms needs a block");
    require(factor.place >= 0, "sparse terms need a place among the global");
  }
  const Matrix& nuisance = observations.nuisance_terms;
  const Index terms = std::ssize(structure.dispersion) + std::ssize(structure.zero);
  require(nuisance.columns() == terms && (terms == 0 || nuisance.rows() == count),
          "each row needs a value for each term of the dispersion and of the zeros");
  require_finite(cells_of(nuisance), "the terms of the dispersion and of the zeros");
  const auto is_visit = [&](double time) { return is_place(time, structure.visits.size()); };
  require(structure.visits.empty() ||
              (std::ssize(observations.times) == count && std::ranges::all_of(observations.times, is_visit)),
          "each row's time must be the place of its visit");
  require_range(last_column(observations.rows), structure);
}

void require_range(MatrixView response, const Structure& structure) {
  const FamilyTraits& family = traits_of(structure.family);
  const bool takes_zero = !family.is_positive || structure.family.zeros != Zeros::Plain;
  for (Index i = 0; i < response.rows && structure.family.kind != Family::Gaussian; ++i) {
    const double y = response(i, 0);
    if (y < 0 || (y == 0 && !takes_zero) || (family.has_trials && y > 1) ||
        (family.is_ordinal && !is_place(y, structure.categories.size())))
      throw DataError(fmt::format("the response {} in row {} is outside its family's range", y, i + 1));
  }
}

void require_interior(Communicator& ranks, MatrixView response, const Structure& structure) {
  const FamilyTraits& family = traits_of(structure.family);
  if (family.has_noise) return;
  const auto count_of = [&](double value) {
    Index count = 0;
    for (Index i = 0; i < response.rows; ++i) count += static_cast<Index>(response(i, 0) == value);
    return ranks.total(count);
  };
  const Index rows = ranks.total(response.rows);
  const Index zeros = count_of(0);
  if (zeros == rows || (family.has_trials && count_of(1) == rows)) throw DataError(kConstantResponse);
  if (structure.family.zeros != Zeros::Plain && zeros == 0)
    throw DataError("the response is never 0, so a model of its zeros has nothing to fit");
  for (std::size_t k = 0; k < structure.categories.size(); ++k) {
    if (count_of(static_cast<double>(k)) == 0)
      throw DataError(fmt::format("no row with a weight has the category '{:.60}', so it has no thresholds",
                                  structure.categories[k]));
  }
}

std::vector<double> prior_weights(const Observations& observations) {
  if (observations.weights.empty()) return observations.trials;
  auto weights = observations.weights;
  for (std::size_t i = 0; i < observations.trials.size(); ++i) weights[i] *= observations.trials[i];
  return weights;
}

std::vector<double> answers_of(const Levels& levels, const Observations& observations,
                               const Structure& structure) {
  const Matrix& rows = observations.rows;
  bool has_shares = false;
  for (Index i = 0; i < rows.rows() && traits_of(structure.family).has_trials && !has_shares; ++i)
    has_shares = rows.row(i).back() > 0 && rows.row(i).back() < 1;
  const auto& trials = observations.trials.empty() && has_shares ? observations.weights : observations.trials;
  std::vector<double> answers(levels.names.size());
  for (std::size_t i = 0; i < levels.of_row.size(); ++i)
    answers[levels.of_row[i]] += trials.empty() ? 1 : trials[i];
  return answers;
}

Observations picked(const Observations& observations, std::span<const Index> rows) {
  const auto levels = [&](const Levels& all) { return Levels{all.name, {}, picked(all.of_row, rows)}; };
  Observations chosen{picked_rows(observations.rows, rows), levels(observations.domains)};
  for (const Factor& factor : observations.factors)
    chosen.factors.push_back(
        {levels(factor.levels), factor.terms, picked_rows(factor.values, rows), factor.blocks, factor.place});
  for (const auto& [list, usual] : kLists) chosen.*list = picked(observations.*list, rows);
  chosen.nuisance_terms = picked_rows(observations.nuisance_terms, rows);
  return chosen;
}

void append(Observations& all, Observations more) {
  const Index before = all.rows.rows();
  const Index count = before + more.rows.rows();
  for (const auto& [list, usual] : kLists) {
    if ((all.*list).empty() && (more.*list).empty()) continue;
    (all.*list).resize(before, usual);
    extend(all.*list, more.*list);
    (all.*list).resize(count, usual);
  }
  extend(all.domains.of_row, more.domains.of_row);
  append_cells(all.nuisance_terms, cells_of(more.nuisance_terms));
  for (std::size_t t = 0; t < all.factors.size(); ++t) {
    extend(all.factors[t].levels.of_row, more.factors[t].levels.of_row);
    append_cells(all.factors[t].values, cells_of(more.factors[t].values));
  }
  if (before > 0) return append_cells(all.rows, cells_of(more.rows));
  all.rows = std::move(more.rows);
}

void renumber(Levels& levels, std::vector<std::string>& known) {
  known.reserve(known.size() + levels.names.size());
  std::unordered_map<std::string_view, Index> place_of;
  for (const std::string& name : known) place_of.emplace(name, std::ssize(place_of));
  std::vector<Index> places;
  for (const std::string& name : levels.names) {
    const auto [entry, is_new] = place_of.try_emplace(name, std::ssize(known));
    if (is_new) known.push_back(name);
    places.push_back(entry->second);
  }
  for (Index& level : levels.of_row) level = level < 0 ? level : places[level];
}

std::string outline_of(const Observations& rows) {
  std::string bytes;
  for (const Factor& factor : rows.factors)
    pack_all(bytes, factor.levels.name, factor.terms, factor.values.columns(), factor.blocks);
  return bytes;
}

void pack_rows(std::string& bytes, const Observations& observations) {
  pack_all(bytes, cells_of(observations.rows), cells_of(observations.nuisance_terms),
           observations.domains.of_row);
  for (const auto& [list, usual] : kLists) pack(bytes, observations.*list);
  for (const Factor& factor : observations.factors)
    pack_all(bytes, factor.levels.of_row, cells_of(factor.values));
}

Observations unpack_rows(Unpacker& from, Observations empty) {
  append_cells(empty.rows, from.take<std::vector<double>>());
  append_cells(empty.nuisance_terms, from.take<std::vector<double>>());
  empty.domains.of_row = from.take<std::vector<Index>>();
  for (const auto& [list, usual] : kLists) empty.*list = from.take<std::vector<double>>();
  for (Factor& factor : empty.factors) {
    factor.levels.of_row = from.take<std::vector<Index>>();
    append_cells(factor.values, from.take<std::vector<double>>());
  }
  return empty;
}

std::vector<double> known_parts(std::span<const LevelEffects> factors, const Observations& rows) {
  const auto is_alike = [](const LevelEffects& one, const Factor& other) { return one.terms == other.terms; };
  require(std::ranges::equal(factors, rows.factors, is_alike), "calibration rows need the model's factors");
  std::vector<double> sums = rows.offsets;
  sums.resize(rows.rows.rows());
  for (std::size_t t = 0; t < factors.size(); ++t) {
    const Factor& factor = rows.factors[t];
    Levels levels = factor.levels;
    auto names = factors[t].levels;
    renumber(levels, names);
    for (Index i = 0; i < std::ssize(sums); ++i) {
      const Index level = levels.of_row[i];
      for (Index k = 0; k < factor.width() && level >= 0 && level < factors[t].effects.rows(); ++k)
        sums[i] += factors[t].effects(level, k) * factor.value(i, k);
    }
  }
  return sums;
}

}  // namespace hetra::diffs
