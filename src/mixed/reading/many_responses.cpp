#include <fmt/core.h>

#include "hetra/io/batches.hpp"
#include "hetra/io/inference.hpp"
#include "hetra/spelling.hpp"
#include "mixed/reading/left_side.hpp"
#include "mixed/reading/response_spool.hpp"
#include "support/names.hpp"
#include "tables/parsing/reading_notes.hpp"

namespace hetra::io {
namespace {

void require_formula(const RegressionColumns& columns) {
  if (columns.formula.empty())
    throw InvalidArgument(spelt("formula") + " is required, as in 'y ~ x + (1 | subject)'");
  if (diffs::traits_of(columns.family).is_ordinal)
    throw InvalidArgument("each ordinal response has its own categories, so fit them one at a time");
}

/// The reader is left at its end.
std::vector<std::vector<std::string>> cells_in(TableReader& reader, std::span<const Index> columns) {
  std::vector<std::vector<std::string>> found(columns.size());
  reader.rewind();
  while (const auto batch = reader.next_batch()) {
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const auto numbers = batch->numbers(columns[k]);
      for (Index i = 0; i < batch->rows(); ++i) {
        found[k].push_back(!std::isnan(numbers[i])            ? fmt::format("{:.12g}", numbers[i])
                           : batch->is_missing(i, columns[k]) ? ""
                                                              : name_key(batch->text(i, columns[k])));
      }
    }
  }
  return found;
}

/// An index may number one table's rows and name the other's, so it only counts if it has the same entries.
void require_same_order(TableReader& table, TableReader& second, std::span<const Index> responses) {
  constexpr std::size_t kMostCompared = 4;
  const auto places = match_columns(table.columns(), second.columns());
  const std::set<Index> taken(responses.begin(), responses.end());
  std::vector<Index> own;
  std::vector<Index> theirs;
  for (Index k = 0; k < std::ssize(places) && own.size() < kMostCompared; ++k) {
    if (places[k] < 0 || taken.contains(places[k])) continue;
    own.push_back(k);
    theirs.push_back(places[k]);
  }
  if (own.empty()) return;
  const auto named = table.all_except({});
  const auto first = cells_in(table, own);
  const auto other = cells_in(second, theirs);
  for (std::size_t k = 0; k < own.size(); ++k) {
    if (first[k].size() != other[k].size() || first[k] == other[k]) continue;
    if (!std::ranges::binary_search(named, own[k]) &&
        std::multiset(first[k].begin(), first[k].end()) != std::multiset(other[k].begin(), other[k].end()))
      continue;
    const auto [here, there] = std::ranges::mismatch(first[k], other[k]);
    throw DataError(fmt::format(
        "the rows of the two tables must be in one order, but in row {} the column '{:.60}' is '{:.60}' in "
        "{} and '{:.60}' in {}",
        here - first[k].begin() + 1, table.columns()[own[k]], *here, table.name(), *there, second.name()));
  }
}

RegressionData read_design(const Context& context, TableReader& table, RegressionColumns columns) {
  require_formula(columns);
  std::ignore = columns_beside_response(columns.formula);
  columns.formula = without_response(columns.formula);
  columns.keeps = Keeps::Frame;
  table.rewind();
  return read_regression(context, table, columns);
}

EachFit fit_design(const Context& context, TableReader& table, RegressionData data,
                   std::vector<std::string> names, const diffs::Responses& responses,
                   const EachOptions& options) {
  if (std::ssize(names) != responses.count || !responses.row_of.empty())
    throw InvalidArgument("each response needs a name, and the table's own rows");
  if (responses.rows != data.read_rows) {
    throw DataError(fmt::format(
        "{} has {} rows, and the responses have {}. Each response is a column, with a cell for each row{}",
        table.name(), data.read_rows, responses.rows,
        std::abs(responses.count - data.read_rows) <= 1 ? "; these seem to lie in rows, so transpose them"
                                                        : ""));
  }
  LeftSide left(context, table, options.columns, data);
  return {std::move(names),
          diffs::fit_each(context, std::move(data.frame), left.applied_to(responses), options.mixture,
                          options.adjustment),
          data.dropped_rows, data.incomplete_columns, data.notes};
}

RegressionColumns columns_of(const EachOptions& options) {
  RegressionColumns columns = options.columns;
  columns.has_visits = options.mixture.errors == diffs::Errors::Unstructured;
  return columns;
}

/// That read a table as it was read for this model.
RegressionColumns columns_of(const RegressionModel& stored) {
  const Design& design = stored.design;
  RegressionColumns columns{.time = design.visits.empty() ? design.time : design.visits,
                            .formula = design.formula,
                            .weights = design.weights,
                            .family = stored.model.family.kind,
                            .link = stored.model.family.link,
                            .dispersion = design.dispersion,
                            .zero = design.zero,
                            .has_hurdle = stored.model.family.zeros == diffs::Zeros::Hurdle,
                            .has_visits = !design.visits.empty(),
                            .keeps = Keeps::Both};
  if (design.formula.empty() || !stored.model.has_effects) columns.domain = design.domain;
  if (design.formula.empty()) {
    columns.response = design.response;
    columns.intercept = design.intercept;
  }
  for (const Design::Variable& variable : design.variables) {
    if (!variable.levels.empty()) columns.levels[variable.column] = variable.levels;
    if (design.formula.empty() && !variable.is_outcome)
      (variable.varying ? columns.varying : columns.global).push_back(variable.column);
  }
  return columns;
}

}  // namespace

std::vector<Index> select_responses(const TableReader& table, std::span<const std::string> patterns,
                                    const RegressionColumns& columns) {
  require_formula(columns);
  auto [used, labels, has_effects] =
      formula_columns(without_response(columns.formula), columns.dispersion, columns.zero);
  for (const auto& more :
       {labels, columns_beside_response(columns.formula), {columns.weights, columns.time, columns.domain}})
    used.insert(used.end(), more.begin(), more.end());
  std::erase(used, "");
  std::vector<char> is_taken(table.columns().size());
  for (const Index place : match_columns(used, table.columns())) {
    if (place < 0) continue;
    if (std::ranges::count(patterns, table.columns()[place]) > 0)
      throw InvalidArgument(
          fmt::format("the response '{}' cannot also be part of the model", table.columns()[place]));
    is_taken[place] = 1;
  }
  auto places = table.select(patterns);
  std::erase_if(places, [&](Index place) { return std::exchange(is_taken[place], 1) != 0; });
  if (places.empty())
    throw InvalidArgument(fmt::format("{} chooses no column besides those of the model", spelt("responses")));
  return places;
}

EachFit fit_each(const Context& context, TableReader& table, std::vector<std::string> names,
                 const diffs::Responses& responses, const EachOptions& options) {
  return context.ranks().together([&] {
    return fit_design(context, table, read_design(context, table, columns_of(options)), std::move(names),
                      responses, options);
  });
}

EachFit fit_each(const Context& context, TableReader& table, TableReader* second,
                 std::span<const std::string> patterns, const EachOptions& options) {
  return context.ranks().together([&] {
    TableReader& source = second != nullptr ? *second : table;
    if (patterns.empty() && second == nullptr)
      throw InvalidArgument(
          fmt::format("{} is required, unless the responses have a table of their own", spelt("responses")));
    const std::string all = "*";
    auto places = select_responses(source, patterns.empty() ? std::span(&all, 1) : patterns, options.columns);
    if (second != nullptr && (patterns.empty() || patterns[0] == all)) {
      const auto shared = match_columns(table.columns(), second->columns());
      const std::set<Index> known(shared.begin(), shared.end());
      if (std::erase_if(places, [&](Index place) { return known.contains(place); }) > 0 && places.empty())
        throw InvalidArgument(fmt::format("{} has no column that {} lacks", second->name(), table.name()));
    }
    if (second == nullptr && std::ranges::count(formula_columns(options.columns.formula).values, "*") > 0)
      throw InvalidArgument("a dot in the formula would take in the responses; name the terms");
    RegressionData data = read_design(context, table, columns_of(options));
    if (second != nullptr) require_same_order(table, *second, places);

    std::vector<std::string> names(places.size());
    std::ranges::transform(places, names.begin(), [&](Index place) { return source.columns()[place]; });
    const auto share = context.ranks().share_of(names);
    const Index first = share.data() - names.data();
    const auto own = std::span(places).subspan(first, share.size());
    source.rewind();
    ResponseSpool spool(context, source, own, data.row_of);
    ReadingNotes assumed;
    for (const Index place : own) assumed.add(source, place, ColumnUse::Values);
    data.notes.add(assumed.joined(context.ranks()));
    const diffs::Responses responses{
        spool.rows(), std::ssize(places), Location::Host,
        [&](Index from, Index count) { return spool.block(from - first, count); }};
    return fit_design(context, table, std::move(data), std::move(names), responses, options);
  });
}

diffs::BootstrapTest bootstrap_test(const Context& context, TableReader& table, const RegressionModel& one,
                                    const RegressionModel& other, const diffs::BootstrapOptions& options) {
  const bool is_first_smaller = one.model.likelihoods.parameters <= other.model.likelihoods.parameters;
  std::ignore = compare(one, other);
  return context.ranks().together([&] {
    const auto read = [&](const RegressionModel& stored) {
      if (stored.design.reads_fractions) table.read_fractions();
      table.rewind();
      return diffs::FittedFrame{read_regression(context, table, columns_of(stored)).frame, stored.model};
    };
    auto smaller = read(is_first_smaller ? one : other);
    return diffs::bootstrap_test(context, std::move(smaller), read(is_first_smaller ? other : one), options);
  });
}

}  // namespace hetra::io
