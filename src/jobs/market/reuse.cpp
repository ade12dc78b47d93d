#include "jobs/market/reuse.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "hetra/io/units.hpp"
#include "hetra/spelling.hpp"
#include "jobs/market/column_advice.hpp"
#include "jobs/market/common_units.hpp"
#include "jobs/market/user_table.hpp"
#include "jobs/outputs.hpp"
#include "jobs/text.hpp"
#include "support/names.hpp"

namespace hetra::jobs {
namespace {

using learnware::Combination;
using learnware::Learnware;

const Words<Combination> kCombinations{{"auto", Combination::Auto},       {"route", Combination::Route},
                                       {"average", Combination::Average}, {"vote", Combination::Vote},
                                       {"prune", Combination::Prune},     {"stack", Combination::Stack},
                                       {"blend", Combination::Blend}};

// After so many searches, a model that is left out is replaced by one that it was compared with.
constexpr int kMostSearches = 4;

constexpr std::string_view kInParts = "save a predictor from a sample of the rows, and predict them in parts";

/// An error, with the advice on columns that its notes would have given.
[[noreturn]] void refuse(std::string message, const Notes& notes) {
  for (const Note& note : notes) {
    if (note.kind == NoteKind::SimilarNames || note.kind == NoteKind::FarValues ||
        note.kind == NoteKind::LeftOut)
      message += "; " + note.text;
  }
  throw DataError(message);
}

/// As `spec create` makes it, so that both find the same. Unless it goes to a server, a table that is too
/// small or plain for the privacy guard does without.
learnware::Spec summarise(const Context& context, const Table& table, learnware::SpecOptions options,
                          bool is_sent) {
  if (options.guarantee) return learnware::create_spec(context, table, options).spec;
  try {
    return learnware::create_spec(context, table, options).spec;
  } catch (const DataError& error) {
    if (is_sent) {
      throw DataError(fmt::format(
          "no specification of the table is sent, since it would reveal rows: {}. Predict these rows "
          "with a bundle or a saved predictor from a larger table",
          error.what()));
    }
    options.min_support = 1;
    return learnware::create_spec(context, table, options).spec;
  }
}

/// One run of `hetra reuse`, from its files to the rows that the library takes.
class ReuseJob {
 public:
  ReuseJob(const Context& context, std::shared_ptr<Market> market, const Input& table, const Input* labelled,
           const ReuseSettings& settings)
      : settings_(settings),
        matching_(std::move(market), settings.matching, true, labelled != nullptr),
        reader_(table.open(context, settings.tables)),
        vocabulary_(matching_.search_index().vocabulary) {
    io::TableOptions rewinding = settings.tables;
    rewinding.keeps_stream = true;
    if (labelled != nullptr) labelled_ = labelled->open(context, rewinding);
    if (!matching_.search_index().why_empty.empty()) throw DataError(matching_.search_index().why_empty);
  }

  Reused run(const Context& context) {
    const Table rows = read_rows(context);
    const learnware::Spec user_spec = specify(context, rows);
    find_learnwares(context, user_spec);
    learnware::ReuseOptions options = settings_.combining.reuse;
    options.probabilities = settings_.doubt.probabilities;
    io::TrainingData known;
    if (labelled_) {
      known = read_labelled(context, *labelled_, rows);
      options.labelled = {known.inputs.table, known.labels, known.values};
    }
    auto result = reuse_matches(context, matching_, rows, options);
    // A wrong model has taken weight from right ones, or has kept them from being recommended at all.
    for (int searches = 1; searches < kMostSearches && !result.left_out.empty(); ++searches) {
      matching_.drop_left_out();
      find_learnwares(context, user_spec);
      result = reuse_matches(context, matching_, rows, options);
    }
    matching_.notes.insert(matching_.notes.begin(), reading_notes_.begin(), reading_notes_.end());
    note_filled_columns(matching_.found, matching_.notes);
    return {std::move(matching_), std::move(result), {settings_.matching.renames, vocabulary_.own()}};
  }

 private:
  [[nodiscard]] const std::string& target() const { return matching_.settings.target; }

  Table read_rows(const Context& context) {
    // The choice of columns goes by the user's own names.
    auto chosen = settings_.choice.places(reader_);
    const Renames level_names = rename_columns(reader_, renames_of(reader_), true);
    if (labelled_) labelled_level_names_ = rename_columns(*labelled_, settings_.matching.renames, false);
    if (!target().empty()) std::erase(chosen, match_columns({&target(), 1}, reader_.columns())[0]);
    auto known = vocabulary_.known(reader_, chosen);
    std::ranges::sort(known);
    Sketcher sketcher;
    for (const Index place : chosen) {
      const std::string& name = reader_.columns()[place];
      const bool is_known = std::ranges::binary_search(known, place);
      (is_known ? inputs_ : unused_).push_back(name);
      if (!is_known || match_columns({&name, 1}, vocabulary_.categories())[0] >= 0)
        sketcher.watch(name, place, is_known);
    }
    if (known.empty()) {
      if (const auto batch = reader_.next_batch()) sketcher.add(*batch);
      matching_.suggest_names({}, sketcher.sketches());
      refuse(fmt::format("no match: no learnware takes any of the columns of {}; {}", reader_.name(),
                         matching_.search_index().example),
             matching_.notes);
    }
    const Combination combination = settings_.combining.reuse.combination;
    if (labelled_ && (combination == Combination::Auto || combination == Combination::Blend))
      vocabulary_.add_own(*labelled_, unused_, !settings_.choice.columns.empty());
    io::FeatureOptions options = vocabulary_.options(context, reader_);
    options.level_names = level_names;
    options.on_batch = [&](const io::Batch& batch) { sketcher.add(batch); };
    auto features = io::read_features(reader_, vocabulary_.known(reader_, chosen), options);
    reading_notes_ = features.notes;
    seen_ = sketcher.sketches();
    for (ColumnSketch& column : seen_) {
      for (const auto& [level, share] : std::exchange(column.levels, {}))
        column.levels[options.level_name(column.name, level)] += share;
    }
    return std::move(features.table);
  }

  /// Those that the table must have: all but the ones that only the labelled rows have, such as the target.
  [[nodiscard]] Renames renames_of(const io::TableReader& reader) const {
    const Renames& all = settings_.matching.renames;
    Renames renames = all;
    std::erase_if(renames, [&](const auto& entry) {
      return labelled_ && concerns(entry.first, labelled_->columns(), all) &&
             !concerns(entry.first, reader.columns(), all);
    });
    return renames;
  }

  learnware::Spec specify(const Context& context, const Table& rows) {
    const auto options = settings_.guarantee.added_to(
        {.exact_rows = 0, .seed = settings_.matching.subspace.seed}, inputs_, true);
    const bool is_sent = matching_.market->is_served();
    learnware::Spec user_spec = labelled_
                                    ? summarise(context, vocabulary_.without_own(rows), options, is_sent)
                                    : summarise(context, rows, options, is_sent);
    learnware::Units of_inputs;
    for (const auto& [mine, unit] : settings_.units) {
      const std::string name = renamed(mine, settings_.matching.renames);
      if (matching_.is_target(name) && match_columns({&name, 1}, user_spec.columns)[0] < 0) {
        target_unit_ = unit;
      } else if (match_columns({&name, 1}, unused_)[0] < 0) {
        of_inputs[name] = unit;
      }
    }
    user_spec.units = checked_units(of_inputs, user_spec.columns, user_spec.categories);
    return user_spec;
  }

  void find_learnwares(const Context& context, const learnware::Spec& user_spec) {
    matching_.target_unit = target_unit_;
    matching_.search(context, user_spec, reader_.name(), seen_);
    const learnware::Recommendation& found = matching_.found;
    if (found.matches.empty()) refuse("no match: " + found.reason, matching_.notes);
    if (!found.match && !settings_.combining.reuse.force)
      refuse(fmt::format("no match: {}; {} predicts all the same", found.reason, spelt("force", "true")),
             matching_.notes);
  }

  io::TrainingData read_labelled(const Context& context, io::TableReader& reader, const Table& rows) {
    const Learnware& first = matching_.with_models()[matching_.found.matches[0].learnware];
    const bool classifies = !first.model->predict(context, first.spec.points).classes.empty();
    const Index target_place = reader.find(target());
    std::vector<Index> inputs;
    for (const std::string& name : source_columns(rows.columns, rows.categories))
      inputs.push_back(reader.find(name));
    io::FeatureOptions options = vocabulary_.options(context, reader);
    options.level_names = labelled_level_names_;
    auto known = io::read_training(reader, inputs, target_place,
                                   classifies ? io::Task::Classification : io::Task::Regression, options);
    for (const Note& note : known.inputs.notes) {
      const bool is_new = std::ranges::count(reading_notes_, note.text, &Note::text) == 0;
      const bool is_assumption =
          note.kind == NoteKind::AssumedMissing || note.kind == NoteKind::AssumedNotation;
      if (note.kind == NoteKind::FilledCells || (is_assumption && is_new))
        reading_notes_.push_back({note.kind, "in the labelled rows, " + note.text});
    }
    if (known.dropped_rows > 0) {
      reading_notes_.push_back({NoteKind::DroppedRows,
                                counted(known.dropped_rows, "labelled row") + " without a target left out"});
    }
    return known;
  }

  const ReuseSettings& settings_;
  Matching matching_;
  io::TableReader reader_;
  std::optional<io::TableReader> labelled_;
  Vocabulary vocabulary_;
  std::vector<std::string> inputs_;  ///< the chosen columns that some learnware takes
  std::vector<std::string> unused_;  ///< the others
  Sketches seen_;                    ///< of those, and of the categories
  Renames labelled_level_names_;
  std::string target_unit_;  ///< if the user gives one
  Notes reading_notes_;
};

void require_room_for_predictor(const std::string& path, const Market& market, const Input& table,
                                const Input* labelled) {
  if (path == "-") throw InvalidArgument(spelt("save") + " needs a file");
  std::vector<std::string> inputs = table.paths;
  if (labelled != nullptr) inputs.insert(inputs.end(), labelled->paths.begin(), labelled->paths.end());
  if (market.is_file()) inputs.push_back(market.name());
  require_safe_output(spelt("save"), path, inputs);
}

}  // namespace

void CombiningSettings::declare(Options& options) {
  options.add("combine", reuse.combination, kCombinations,
              "auto blends the models, and corrects that by labelled rows");
  options.add("force", reuse.force, "Predict even without a match");
  options.add("disagreement", reuse.disagreement,
              "Leave out a model this many times as far from the others as is usual; inf keeps all");
}

void DoubtSettings::declare(Options& options) {
  options.add("probabilities", probabilities,
              "Add a column p_CLASS for each class; for a regression, its intervals");
  options.add("intervals", intervals,
              "Add the columns lower and upper, a 95% interval from the labelled rows");
}

void ReuseSettings::declare(Options& options) {
  matching.declare(options);
  declare_column_choice(options, choice);
  declare_units(options, units);
  guarantee.declare(options);
  combining.declare(options);
  doubt.declare(options);
  options.add("save", save, "A file for the predictor, which gives further rows the same answers");
  options.add_reading(tables);
}

void ReuseSettings::validate() const {
  matching.validate();
  guarantee.validate();
  choice.validate();
  for (const auto& entry : units) io::require_unit(entry.second);
}

void ApplySettings::declare(Options& options) {
  doubt.declare(options);
  options.add_reading(tables);
}

learnware::Reuse reuse_matches(const Context& context, Matching& matching, TableView rows,
                               const learnware::ReuseOptions& options) {
  const Learnwares& learnwares = matching.with_models();
  matching.judge_loaded_classes(context);
  auto result = matching.settings.uses_subspace
                    ? learnware::reuse(context, learnwares, matching.subspace, matching.found, rows, options)
                    : learnware::reuse(context, learnwares, matching.found, rows, options);
  matching.settle(result);
  return result;
}

Reused reuse_table(const Context& context, std::shared_ptr<Market> market, const Input& table,
                   const Input* labelled, const ReuseSettings& settings) {
  if (labelled != nullptr && settings.matching.target.empty())
    throw InvalidArgument(fmt::format("{} and {} go together", spelt("labelled"), spelt("target")));
  if (labelled == nullptr) settings.combining.validate();
  if (labelled == nullptr && settings.doubt.intervals)
    throw InvalidArgument(fmt::format("{} needs {}", spelt("intervals"), spelt("labelled")));
  require_room_for_predictor(settings.save, *market, table, labelled);
  Reused job = table.naming_shortage("the rows and predictions", kInParts, [&] {
    return ReuseJob(context, std::move(market), table, labelled, settings).run(context);
  });
  job.finish(settings.doubt);
  job.reading.reads_fractions = settings.tables.reads_fractions;
  if (!settings.save.empty()) io::save_predictor(job.saved(), settings.save);
  return job;
}

Reused apply_predictor(const Context& context, const io::SavedPredictor& saved, const Input& table,
                       const ApplySettings& settings, const std::string& source) try {
  const learnware::Predictor& predictor = saved.predictor;
  Matching matching(saved, source);
  Vocabulary vocabulary = matching.search_index().vocabulary;
  vocabulary.add_own(saved);
  io::TableReader reader = table.open(context, settings.tables);
  reader.keep_totals();
  if (saved.reading.reads_fractions) reader.read_fractions();
  const Renames level_names = rename_columns(reader, saved.reading.renames, false);
  std::vector<Index> places;
  for (const std::string& name : source_columns(predictor.columns, predictor.categories)) {
    // A column that is absent is asked for under the name that the user had.
    const auto given =
        std::ranges::find(saved.reading.renames, name, &std::pair<const std::string, std::string>::second);
    const bool is_absent =
        given != saved.reading.renames.end() && match_columns({&name, 1}, reader.columns())[0] < 0;
    places.push_back(reader.find(is_absent ? given->first : name));
  }
  io::FeatureOptions reading = vocabulary.options(context, reader);
  reading.keeps_empty_columns = true;
  reading.level_names = level_names;
  const auto features = io::read_features(reader, places, reading);
  matching.notes = features.notes;

  const Learnwares& learnwares = matching.with_models();
  const learnware::PredictOptions options{settings.doubt.probabilities};
  auto result = saved.subspace ? learnware::predict(context, learnwares, *saved.subspace, matching.found,
                                                    predictor, features.table, options)
                               : learnware::predict(context, learnwares, matching.found, predictor,
                                                    features.table, options);
  Reused job{std::move(matching), std::move(result), saved.reading};
  job.finish(settings.doubt);
  return job;
} catch (const OutOfMemory&) {
  throw;
} catch (const std::bad_alloc&) {
  throw shortage("the table's rows and their predictions", "predict them in parts");
}

std::string name_of(Combination combination) { return word_for(combination, kCombinations); }

}  // namespace hetra::jobs
