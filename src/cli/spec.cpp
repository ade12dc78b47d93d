#include <fmt/core.h>

#include <cmath>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/table_arguments.hpp"
#include "hetra/io/spec_file.hpp"
#include "jobs/spec.hpp"
#include "jobs/words.hpp"

namespace hetra::cli {
namespace {

struct CreateArguments {
  std::vector<std::string> tables;
  io::ColumnChoice choice;
  learnware::SpecOptions options;
  std::string output;
};

std::string audit_text(const learnware::Audit& audit, Index min_support) {
  return fmt::format(
      "Privacy audit{}: {} or more for each point, and near copies of rows: {}. This is no formal "
      "guarantee.\n",
      min_support > 1 ? "" : " (guard off)", counted(audit.least_support, "row"), audit.near_copies);
}

void create(const Common& common, const CreateArguments& arguments) {
  learnware::SpecOptions options = arguments.options;
  options.seed = common.seed;
  if (options.min_support == 0) options.min_support = 1;
  options.validate();
  require_one_output(common, arguments.output);
  arguments.choice.validate();
  for (const std::string& table : arguments.tables) require_distinct_files(arguments.output, table);
  const Context context = common.context();
  const auto features =
      io::read_features(context, arguments.tables, arguments.choice, options.min_support, common.tables);
  const auto result = learnware::create_spec(context, features.table, options);
  if (!common.speaks()) return;
  const learnware::Spec& spec = result.spec;
  io::save_spec(spec, arguments.output);
  const Index size = spec.points.rows();
  Notes notes = features.notes;
  note_spec(result, options, notes);
  common.note(notes);
  if (arguments.output == "-") return;
  const auto columns = source_columns(spec.columns, spec.categories);
  print_result(
      common, spec_json(result, options),
      fmt::format("Wrote {}: {} of {} as {}; gamma {:.3g}{}\n{}", arguments.output, counted(spec.rows, "row"),
                  counted(std::ssize(columns), "column"), counted(size, "point"), spec.gamma,
                  std::isnan(result.mmd2)
                      ? ""
                      : fmt::format(", squared MMD {}{:.3g}", result.mmd2_exact ? "" : "about ", result.mmd2),
                  audit_text(result.audit, options.min_support)));
}

struct CompareArguments {
  std::string first;
  std::string second;
  bool blend = false;
};

void compare(const Common& common, const CompareArguments& arguments) {
  const auto first = io::load_spec(arguments.first);
  const auto result =
      learnware::compare(common.context(), first, io::load_spec(arguments.second),
                         arguments.blend ? learnware::Kernels::Blend : learnware::Kernels::MustAgree);
  print_result(
      common, {{"inner_product", result.inner_product}, {"mmd2", result.mmd2}},
      fmt::format("inner product  {:.6g}\nsquared MMD    {:.6g}\n", result.inner_product, result.mmd2));
}

}  // namespace

void declare_spec_create(const Command& spec) {
  const Command command = spec.subcommand("create", "Reduce a table to a few weighted points");
  CreateArguments& arguments = command.runs(create);
  command.texts("TABLE", arguments.tables, kTableHelp, Presence::Required);
  declare_column_choice(command, arguments.choice);
  declare_categorical(command, arguments.choice);
  command.number("--size", arguments.options.size, "The most points in the specification");
  command.number("--min-support", arguments.options.min_support,
                 "Rows that each point must stand for; 1 turns the privacy guard off");
  command.number("--steps", arguments.options.steps, "Of L-BFGS");
  command.number("--gamma", arguments.options.gamma,
                 "Of the kernel exp(-gamma d^2); by default from the data");
  command.choice("--scale", arguments.options.scaling, words::kScalings,
                 "auto makes the columns' units irrelevant");
  command.choice("--weights", arguments.options.weights, words::kWeights, "simplex weights also sum to one");
  command.choice("--precision", arguments.options.precision, words::kPrecisions,
                 "Of the steps' products; float32 is faster");
  command.number("--exact-rows", arguments.options.exact_rows,
                 "Rows from which the squared MMD is measured; 0 leaves it out");
  command.text("-o,--output", arguments.output, "The JSON file to write", Presence::Required);
}

void declare_spec_compare(const Command& spec) {
  const Command command = spec.subcommand("compare", "Measure the distance between two specifications");
  CompareArguments& arguments = command.runs(compare);
  command.text("A", arguments.first, "A specification", Presence::Required);
  command.text("B", arguments.second, "Another, with the same columns", Presence::Required);
  command.flag("--blend-kernels", arguments.blend,
               "If their kernels differ, compare under one between the two");
}

}  // namespace hetra::cli
