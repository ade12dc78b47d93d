#include "jobs/reuse.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "hetra/spelling.hpp"
#include "jobs/text.hpp"

namespace hetra::jobs {
namespace {

using learnware::Combination;
using learnware::Learnware;

const Words<Combination> kCombinations{{"auto", Combination::Auto},       {"route", Combination::Route},
                                       {"average", Combination::Average}, {"vote", Combination::Vote},
                                       {"prune", Combination::Prune},     {"stack", Combination::Stack}};

/// What the learnwares take. A table's other columns, such as names and labels, may hold anything.
class Vocabulary {
 public:
  explicit Vocabulary(std::span<const Learnware> learnwares) {
    std::set<std::string> columns;
    std::set<std::string> categories;
    for (const Learnware& learnware : learnwares) {
      columns.insert(learnware.spec.columns.begin(), learnware.spec.columns.end());
      categories.insert(learnware.spec.categories.begin(), learnware.spec.categories.end());
    }
    columns_.assign(columns.begin(), columns.end());
    categories_.assign(categories.begin(), categories.end());
  }

  [[nodiscard]] std::vector<Index> known(const io::TableReader& reader, std::vector<Index> chosen) const {
    std::set<Index> places;
    for (const auto* names : {&columns_, &categories_}) {
      for (const Index place : match_columns(*names, reader.columns())) places.insert(place);
    }
    std::erase_if(chosen, [&](Index column) { return !places.contains(column); });
    return chosen;
  }

  [[nodiscard]] io::FeatureOptions options(const io::TableReader& reader) const {
    return {.categorical = match_columns(categories_, reader.columns()), .levels = columns_};
  }

 private:
  std::vector<std::string> columns_, categories_;
};

Table read_rows(io::TableReader& reader, const ReuseSettings& settings, const Vocabulary& vocabulary,
                Matching& matching) {
  auto columns = vocabulary.known(reader, settings.choice.places(reader));
  if (!settings.target.empty())
    std::erase(columns, match_columns({&settings.target, 1}, reader.columns())[0]);
  const Learnware& example = matching.learnwares->front();
  if (columns.empty()) {
    throw DataError(fmt::format(
        "no match: no learnware takes any of the columns of {}; '{}', for one, takes {}", reader.name(),
        example.name, first_few(source_columns(example.spec.columns, example.spec.categories), 3)));
  }
  auto features = io::read_features(reader, columns, vocabulary.options(reader));
  matching.notes = notes_of(features.notes);
  return std::move(features.table);
}

io::TrainingData read_labelled(io::TableReader& reader, const std::string& target_name,
                               const Vocabulary& vocabulary, const Table& table, bool classifies) {
  const Index target = reader.find(target_name);
  std::vector<Index> inputs;
  for (const std::string& name : source_columns(table.columns, table.categories))
    inputs.push_back(reader.find(name));
  return io::read_training(reader, inputs, target,
                           classifies ? io::Task::Classification : io::Task::Regression,
                           vocabulary.options(reader));
}

/// As `spec create` makes it, so that both find the same. It never leaves this process, so a table that is
/// too small or plain for the privacy guard does without.
learnware::Spec summarise(const Context& context, const Table& table, std::uint64_t seed) {
  learnware::SpecOptions options{.exact_rows = 0, .seed = seed};
  try {
    return learnware::create_spec(context, table, options).spec;
  } catch (const DataError&) {
    options.min_support = 1;
    return learnware::create_spec(context, table, options).spec;
  }
}

void load_models(const Matching& matching) {
  for (const auto& match : matching.found.matches) {
    Learnware& learnware = (*matching.learnwares)[match.learnware];
    if (!learnware.model) matching.market->stored().load_model(learnware);
  }
}

void require_match(const learnware::Recommendation& found, bool force) {
  if (found.matches.empty()) throw DataError("no match: " + found.reason);
  if (!found.match && !force)
    throw DataError(
        fmt::format("no match: {}; {} predicts all the same", found.reason, spelt("force", "true")));
}

Index uncovered_rows(const learnware::Reuse& result) {
  return std::ranges::count(result.predictions, false, &learnware::Prediction::covered);
}

void note_coverage(const learnware::Reuse& result, Matching& matching) {
  if (!matching.found.match) {
    matching.notes.push_back({NoteKind::NoMatch, "no match: " + matching.found.reason});
  } else if (uncovered_rows(result) > 0) {
    matching.notes.push_back(
        {NoteKind::UncoveredRows, fmt::format("no learnware covers {} of the {}", uncovered_rows(result),
                                              counted(std::ssize(result.predictions), "row"))});
  }
}

}  // namespace

void CombiningSettings::declare(Options& options) {
  options.add("combine", reuse.combination, kCombinations,
              "auto routes each row, unless labelled rows clearly favour another way");
  options.add("force", reuse.force, "Predict even without a match");
}

void ReuseSettings::declare(Options& options) {
  matching.declare(options);
  declare_column_choice(options, choice);
  combining.declare(options);
  options.add("target", target, "The column of the labelled rows that holds their target");
  options.add_reading(tables);
}

void ReuseSettings::validate() const {
  matching.validate();
  choice.validate();
}

learnware::Reuse reuse_matches(const Context& context, const Matching& matching, TableView rows,
                               const learnware::ReuseOptions& options) {
  load_models(matching);
  const Learnwares& learnwares = *matching.learnwares;
  return matching.settings.uses_subspace
             ? learnware::reuse(context, learnwares, matching.subspace, matching.found, rows, options)
             : learnware::reuse(context, learnwares, matching.found, rows, options);
}

Reused reuse_table(const Context& context, std::shared_ptr<Market> market, const Input& table,
                   const Input* labelled, const ReuseSettings& settings) {
  if ((labelled != nullptr) == settings.target.empty())
    throw InvalidArgument(fmt::format("{} and {} go together", spelt("labelled"), spelt("target")));
  if (labelled == nullptr) settings.combining.validate();
  Matching matching(std::move(market), settings.matching, true);
  io::TableReader reader = table.open(settings.tables);
  auto labelled_reader = labelled != nullptr ? std::optional(labelled->open(settings.tables)) : std::nullopt;
  const Learnwares& learnwares = *matching.learnwares;
  if (learnwares.empty()) throw DataError(matching.why_empty());
  const Vocabulary vocabulary(learnwares);
  const Table rows = read_rows(reader, settings, vocabulary, matching);

  learnware::ReuseOptions options = settings.combining.reuse;
  matching.search(context, summarise(context, rows, settings.matching.subspace.seed), reader.name());
  require_match(matching.found, options.force);
  io::TrainingData known;
  if (labelled_reader) {
    load_models(matching);
    const Learnware& first = learnwares[matching.found.matches[0].learnware];
    const bool classifies = !first.model->predict(context, first.spec.points).classes.empty();
    known = read_labelled(*labelled_reader, settings.target, vocabulary, rows, classifies);
    if (known.dropped_rows > 0)
      matching.notes.push_back({NoteKind::DroppedRows,
                                counted(known.dropped_rows, "labelled row") + " without a target left out"});
    options.labelled = {known.inputs.table, known.labels, known.values};
  }
  auto result = reuse_matches(context, matching, rows, options);
  note_coverage(result, matching);
  note_convergence(result.report.convergence, matching.notes);
  return {std::move(matching), std::move(result)};
}

std::string name_of(Combination combination) { return word_for(combination, kCombinations); }

Json Reused::json() const {
  Json object = matching.json();
  add_convergence(object, found.report.convergence);
  object["rows"] = found.predictions.size();
  object["uncovered_rows"] = uncovered_rows(found);
  object["combination"] = name_of(found.combination);
  for (const auto& trial : found.trials) object["labelled_error"][name_of(trial.combination)] = trial.error;
  return object;
}

Result Reused::result() const { return {json(), matching.notes}; }

}  // namespace hetra::jobs
