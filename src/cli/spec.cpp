#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/table_arguments.hpp"
#include "hetra/io/spec_file.hpp"

namespace hetra::cli {
namespace {

using learnware::Scaling;
using learnware::Weights;

struct CreateArguments {
  TableArguments table;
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
  require_distinct_files(arguments.output, arguments.table.path);
  const Context context = common.context();
  io::TableReader reader = arguments.table.open();
  const auto features = io::read_features(
      reader, arguments.table.chosen(reader),
      {.categorical = reader.select(arguments.table.categorical), .least_level_rows = options.min_support});
  const auto result = learnware::create_spec(context, features.table, options);
  const learnware::Spec& spec = result.spec;
  io::save_spec(spec, arguments.output);
  const Index size = spec.points.rows();
  for (const std::string& note : features.notes) common.note(note);
  if (result.filled_cells > 0) common.note("missing cells take their cluster's value");
  if (size < options.size && options.size != learnware::SpecOptions().size)
    common.note(fmt::format("the rows support only {}, not {}", counted(size, "point"), options.size));
  if (arguments.output == "-") return;
  const auto columns = source_columns(spec.columns, spec.categories);
  Json object{{"rows", spec.rows},
              {"size", size},
              {"gamma", spec.gamma},
              {"mmd2", result.mmd2},
              {"mmd2_exact", result.mmd2_exact},
              {"columns", columns},
              {"categories", spec.categories},
              {"filled_cells", result.filled_cells},
              {"privacy",
               {{"min_support", options.min_support},
                {"least_support", result.audit.least_support},
                {"least_distance_ratio", result.audit.least_distance_ratio},
                {"near_copies", result.audit.near_copies},
                {"formal_guarantee", false}}}};
  add_report(object, result.report);
  print_result(
      common, object,
      fmt::format("Wrote {}: {} of {} as {}; gamma {:.3g}, squared MMD {}{:.3g}\n{}", arguments.output,
                  counted(spec.rows, "row"), counted(std::ssize(columns), "column"), counted(size, "point"),
                  spec.gamma, result.mmd2_exact ? "" : "about ", result.mmd2,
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

void declare_create(const Command& command) {
  CreateArguments& arguments = command.runs(create);
  arguments.table.declare(command);
  arguments.table.declare_categorical(command);
  command.number("--size", arguments.options.size, "The most points in the specification");
  command.number("--min-support", arguments.options.min_support,
                 "Rows that each point must stand for; 1 turns the privacy guard off");
  command.number("--steps", arguments.options.steps, "Of L-BFGS");
  command.number("--gamma", arguments.options.gamma,
                 "Of the kernel exp(-gamma d^2); by default from the data");
  command.choice("--scale", arguments.options.scaling, {{"auto", Scaling::Auto}, {"none", Scaling::None}},
                 "auto makes the columns' units irrelevant");
  command.choice("--weights", arguments.options.weights,
                 {{"nonnegative", Weights::Nonnegative}, {"simplex", Weights::Simplex}},
                 "simplex weights also sum to one");
  command.text("-o,--output", arguments.output, "The JSON file to write", Presence::Required);
}

void declare_compare(const Command& command) {
  CompareArguments& arguments = command.runs(compare);
  command.text("A", arguments.first, "A specification", Presence::Required);
  command.text("B", arguments.second, "Another, with the same columns", Presence::Required);
  command.flag("--blend-kernels", arguments.blend,
               "If their kernels differ, compare under one between the two");
}

}  // namespace

void declare_spec(const Command& root) {
  const Command spec = root.subcommand("spec", "Summarise a table as a specification");
  declare_create(spec.subcommand("create", "Reduce a table to a few weighted points"));
  declare_compare(spec.subcommand("compare", "Measure the distance between two specifications"));
}

}  // namespace hetra::cli
