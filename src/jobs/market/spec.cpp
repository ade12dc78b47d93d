#include "jobs/market/spec.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "hetra/io/units.hpp"
#include "hetra/spelling.hpp"
#include "jobs/market/common_units.hpp"
#include "jobs/text.hpp"
#include "support/membership.hpp"
#include "support/names.hpp"

namespace hetra::jobs {
namespace {

using learnware::Precision;
using learnware::Scaling;
using learnware::Weights;

io::Features read_features(const Context& context, const Input& table, const io::ColumnChoice& choice,
                           io::FeatureOptions options, const SpecSettings& settings) {
  options.budget = &context;
  options.person = settings.person;
  if (table.frame == nullptr)
    return io::read_features(context, table.paths, choice, options, settings.tables);
  io::TableReader reader = table.open(context, settings.tables);
  options.categorical = reader.select(choice.categorical);
  return io::read_features(reader, choice.places(reader), options);
}

Specified specify(const Context& context, const Input& table, const SpecSettings& settings) {
  Index rows_read = 0;
  const io::Features features = read_features(context, table, settings.choice,
                                              {.least_level_rows = settings.reduction.least_level_rows(),
                                               .leaves_out_ids = settings.choice.columns.empty(),
                                               .rows_read = &rows_read},
                                              settings);
  checked_units(settings.reduction.units, features.table.columns,
                features.table.categories);  // before the long part
  auto reduced = learnware::create_spec(context, features.table, settings.reduction.spec);
  reduced.spec.partial_categories = io::partial_categories(context, features.table);
  Specified job(std::move(reduced), settings.reduction, features.notes);
  for (Note& note : job.notes) {
    if (settings.person.empty() && note.kind == NoteKind::DroppedColumn &&
        note.text.find("like an id") != std::string::npos)
      note.text += fmt::format(". If it names people with several rows each, give it as {}", spelt("person"));
  }
  if (!settings.person.empty()) job.rows_of_people = context.ranks().total(rows_read);
  return job;
}

/// The header and the schema alone decide the columns. The notes on reading count rows, so they are left out.
Specified specify_privately(const Context& context, const Input& table, const SpecSettings& settings) {
  if (std::ranges::count(table.paths, "-") > 0)
    throw InvalidArgument(spelt("epsilon") + " needs the table in a file, not on standard input");
  const io::TableReader header =
      (table.frame != nullptr ? table : Input{{table.paths.at(0)}}).open(context, settings.tables);
  std::vector<std::string> chosen;
  for (const Index place : settings.choice.places(header)) {
    if (settings.person.empty() || place != header.find(settings.person))
      chosen.push_back(header.columns()[place]);
  }
  const auto options =
      settings.guarantee.added_to(settings.reduction.spec, chosen, !settings.choice.columns.empty());
  io::ColumnChoice choice;
  std::vector<std::string> levels;
  for (const auto& [name, domain] : options.schema) {
    choice.columns.push_back(name);
    if (!domain.levels.empty()) choice.categorical.push_back(name);
    for (const std::string& level : domain.levels) levels.push_back(fmt::format("{}={}", name, level));
  }
  Notes notes;
  std::erase_if(chosen, [&](const std::string& name) { return options.schema.contains(name); });
  if (!chosen.empty())
    notes.push_back({NoteKind::DroppedColumn,
                     "the columns that the schema lacks are left out: " + first_few(chosen, 10)});
  const auto features =
      read_features(context, table, choice, {.levels = levels, .keeps_empty_columns = true}, settings);
  return {learnware::create_spec(context, features.table, options), settings.reduction, std::move(notes)};
}

}  // namespace

void ReductionSettings::declare(Options& options) {
  options.add("size", spec.size, "The most points in the specification");
  options.add("gamma", spec.gamma,
              "The gamma in the kernel exp(-gamma d^2); by default it is chosen from the data");
  options.add("scale", spec.scaling, {{"auto", Scaling::Auto}, {"none", Scaling::None}},
              "auto makes the columns' units irrelevant");
  options.add("weights", spec.weights, {{"nonnegative", Weights::Nonnegative}, {"simplex", Weights::Simplex}},
              "The points' weights are never negative, and with simplex they also sum to one");
  options.recording(given_support, [&] {
    options.add("min-support", spec.min_support,
                "Rows that each point must stand for, and if given each level too; 0 or 1 turns the privacy "
                "guard off");
  });
  options.add("steps", spec.steps, "Steps of L-BFGS that move the points; with 0 they are k-means centres");
  options.add("exact-rows", spec.exact_rows, "Rows from which the squared MMD is measured; 0 leaves it out");
  options.add(
      "precision", spec.precision, {{"float64", Precision::Double}, {"float32", Precision::Single}},
      "The precision of the kernel sums; float32 is faster, but then depends on how ranks share the rows");
  declare_units(options, units);
  options.add_seed(spec.seed);
}

void ReductionSettings::validate() {
  if (spec.min_support == 0) spec.min_support = 1;
  spec.validate();
  for (const auto& entry : units) io::require_unit(entry.second);
}

Index ReductionSettings::least_level_rows() const {
  return given_support.values.empty() ? kLeastLevelRows : spec.min_support;
}

void SpecSettings::declare(Options& options) {
  declare_column_choice(options, choice);
  declare_categorical(options, choice.categorical);
  options.add("person", person, "The column that says whose row each is; one row of each person is then used")
      .form = "COL";
  reduction.declare(options);
  guarantee.declare(options);
  options.add_reading(tables);
}

void SpecSettings::validate() {
  reduction.validate();
  guarantee.validate();
  choice.validate();
}

Specified::Specified(learnware::SpecResult reduced, const ReductionSettings& settings, Notes on_reading)
    : found(std::move(reduced)), min_support(settings.spec.min_support), notes(std::move(on_reading)) {
  found.spec.units = checked_units(settings.units, found.spec.columns, found.spec.categories);
  const Index size = found.spec.points.rows();
  const Index wanted = settings.spec.size;
  if (found.filled_cells > 0)
    notes.push_back({NoteKind::FilledCells, "missing cells take their cluster's value"});
  if (size < wanted && wanted != learnware::SpecOptions().size)
    notes.push_back({NoteKind::FewerPoints,
                     fmt::format("the rows support only {}, not {}", counted(size, "point"), wanted)});
  note_convergence(found.report.convergence, notes);
}

Json Specified::json() const {
  const learnware::Spec& spec = found.spec;
  Json object{{"rows", rows_of_people.value_or(spec.rows)},
              {"size", spec.points.rows()},
              {"gamma", spec.gamma},
              {"mmd2", found.mmd2},
              {"mmd2_exact", found.mmd2_exact},
              {"columns", source_columns(spec.columns, spec.categories)},
              {"categories", spec.categories},
              {"filled_cells", found.filled_cells},
              {"privacy",
               {{"min_support", min_support},
                {"least_support", found.audit.least_support},
                {"least_distance_ratio", found.audit.least_distance_ratio},
                {"near_copies", found.audit.near_copies},
                {"formal_guarantee", false}}}};
  if (rows_of_people) object["people"] = spec.rows;
  if (spec.guarantee) {
    object["privacy"].update(
        {{"formal_guarantee", true}, {"epsilon", spec.guarantee->epsilon}, {"delta", spec.guarantee->delta}});
  }
  if (!spec.units.empty()) object["units"] = spec.units;
  add_report(object, found.report);
  add_notes(object, notes);
  return object;
}

Result Specified::result() const { return {json(), notes}; }

Specified specify_table(const Context& context, const Input& table, const SpecSettings& settings) {
  if (table.frame != nullptr && context.ranks().size() > 1)
    throw InvalidArgument(
        "with several ranks a specification's table must be in files, or else an array of numbers");
  return table.naming_shortage(
      "the rows", "use a sample of them or fewer columns, or spread them over ranks",
      [&] { return (settings.guarantee.epsilon ? specify_privately : specify)(context, table, settings); });
}

void CompareSettings::declare(Options& options) {
  options.add("blend-kernels", blends, "If their kernels differ, compare under one between the two");
}

learnware::Comparison compare(const Context& context, const learnware::Spec& first,
                              const learnware::Spec& second, const CompareSettings& settings) {
  return learnware::compare(context, first, io::in_units(second, first.units),
                            settings.blends ? learnware::Kernels::Blend : learnware::Kernels::MustAgree);
}

void SpecNames::declare(Options& options) {
  options.add_columns("columns", names, "The columns' names, for a specification that has none");
}

learnware::Spec SpecNames::given_to(learnware::Spec spec, const std::string& source) const {
  if (names.empty()) return spec;
  if (!spec.columns.empty())
    throw InvalidArgument(source + " names its columns, so it takes no " + spelt("columns"));
  spec.columns = names;
  spec.validate();
  return spec;
}

}  // namespace hetra::jobs
