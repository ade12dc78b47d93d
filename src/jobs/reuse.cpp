#include "jobs/reuse.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "jobs/words.hpp"

namespace hetra::jobs {
namespace {

using learnware::Learnware;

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
  const Learnware& example = matching.learnwares[0];
  if (columns.empty()) {
    throw DataError(fmt::format(
        "no match: no learnware takes any of the columns of {}; '{}', for one, takes {}", reader.name(),
        example.name, first_few(source_columns(example.spec.columns, example.spec.categories), 3)));
  }
  auto features = io::read_features(reader, columns, vocabulary.options(reader));
  matching.notes = std::move(features.notes);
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

}  // namespace

void ReuseSettings::read(OptionText& text) {
  text.read("combine", options.combination, words::kCombinations);
  text.read("force", options.force);
}

void ReuseSettings::validate(bool has_labelled_rows) const {
  choice.validate();
  if (has_labelled_rows == target.empty()) throw InvalidArgument("--labelled and --target go together");
  if (!has_labelled_rows) options.validate();
}

learnware::Reuse reuse_table(const Context& context, Matching& matching, io::TableReader& table,
                             io::TableReader* labelled, const ReuseSettings& settings) {
  settings.validate(labelled != nullptr);
  auto& learnwares = matching.learnwares;
  if (learnwares.empty()) throw DataError(matching.why_empty());
  const Vocabulary vocabulary(learnwares);
  const Table rows = read_rows(table, settings, vocabulary, matching);

  matching.search(context, summarise(context, rows, matching.settings.subspace.seed));
  const auto& found = matching.found;
  if (found.matches.empty()) throw DataError("no match: " + found.reason);
  if (!found.match && !settings.options.force)
    throw DataError(fmt::format("no match: {}; --force predicts all the same", found.reason));
  for (const auto& match : found.matches) matching.market.load_model(learnwares[match.learnware]);

  learnware::ReuseOptions options = settings.options;
  io::TrainingData known;
  if (labelled != nullptr) {
    const Learnware& first = learnwares[found.matches[0].learnware];
    const bool classifies = !first.model->predict(context, first.spec.points).classes.empty();
    known = read_labelled(*labelled, settings.target, vocabulary, rows, classifies);
    if (known.dropped_rows > 0)
      matching.notes.push_back(counted(known.dropped_rows, "labelled row") + " without a target left out");
    options.labelled = {known.inputs.table, known.labels, known.values};
  }
  auto result = matching.settings.uses_subspace
                    ? learnware::reuse(context, learnwares, matching.subspace, found, rows, options)
                    : learnware::reuse(context, learnwares, found, rows, options);
  if (!found.match) {
    matching.notes.push_back("no match: " + found.reason);
  } else if (uncovered_rows(result) > 0) {
    matching.notes.push_back(fmt::format("no learnware covers {} of the {}", uncovered_rows(result),
                                         counted(rows.values.rows(), "row")));
  }
  return result;
}

std::string name_of(learnware::Combination combination) {
  return std::ranges::find_if(words::kCombinations,
                              [&](const auto& entry) { return entry.second == combination; })
      ->first;
}

Index uncovered_rows(const learnware::Reuse& result) {
  return std::ranges::count(result.predictions, false, &learnware::Prediction::covered);
}

Json reuse_json(const Matching& matching, const learnware::Reuse& result) {
  Json object = matching.json(true);
  object["rows"] = result.predictions.size();
  object["uncovered_rows"] = uncovered_rows(result);
  object["combination"] = name_of(result.combination);
  for (const auto& trial : result.trials) object["labelled_error"][name_of(trial.combination)] = trial.error;
  return object;
}

}  // namespace hetra::jobs
