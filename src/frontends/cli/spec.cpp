#include <fmt/core.h>

#include <cmath>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "hetra/io/spec_file.hpp"
#include "jobs/market/spec.hpp"

namespace hetra::cli {
namespace {

struct CreateFiles {
  std::vector<std::string> tables;
  std::string output;
};

std::string audit_text(const Specified& job) {
  if (const auto& guarantee = job.found.spec.guarantee)
    return fmt::format("Differentially private, with epsilon {} and delta {}. All figures here are noisy.\n",
                       guarantee->epsilon, guarantee->delta);
  const learnware::Audit& audit = job.found.audit;
  return fmt::format(
      "Privacy audit{}: {} or more for each point, and near copies of rows: {}. This is no formal "
      "guarantee.\n",
      job.min_support > 1 ? "" : " (guard off)",
      job.rows_of_people ? fmt::format("{} people", audit.least_support)
                         : counted(audit.least_support, "row"),
      audit.near_copies);
}

void create(const Common& common, const SpecSettings& settings, const CreateFiles& files) {
  require_one_output(common, files.output);
  require_output(files.output, files.tables);
  const Specified job = specify_table(common.context(), {files.tables}, settings);
  if (!common.speaks()) return;
  const learnware::SpecResult& result = job.found;
  const learnware::Spec& spec = result.spec;
  io::save_spec(spec, files.output);
  common.note(job.notes);
  if (files.output == "-") return;
  const auto columns = source_columns(spec.columns, spec.categories);
  print_receipt(
      common, job.json(),
      fmt::format("Wrote {}: {} of {} as {}; gamma {:.3g}{}\n{}", files.output,
                  job.rows_of_people ? fmt::format("{} people's rows", spec.rows) : counted(spec.rows, "row"),
                  counted(std::ssize(columns), "column"), counted(spec.points.rows(), "point"), spec.gamma,
                  std::isnan(result.mmd2)
                      ? ""
                      : fmt::format(", squared MMD {}{:.3g}", result.mmd2_exact ? "" : "about ", result.mmd2),
                  audit_text(job)));
}

struct CompareFiles {
  std::string first;
  std::string second;
};

void compare_files(const Common& common, const CompareSettings& settings, const CompareFiles& files) {
  const auto first = io::load_spec(files.first);
  const auto result = jobs::compare(common.context(), first, io::load_spec(files.second), settings);
  print_result(
      common, {{"inner_product", result.inner_product}, {"mmd2", result.mmd2}},
      fmt::format("inner product  {:.6g}\nsquared MMD    {:.6g}\n", result.inner_product, result.mmd2));
}

}  // namespace

void declare_spec_create(const Command& spec) {
  const Command command = spec.subcommand("create", "Reduce a table to a few weighted points");
  CreateFiles& files = command.runs(create);
  command.paths("TABLE", files.tables, kTableHelp);
  command.path("-o,--output", files.output, "The JSON file to write", Presence::Required);
}

void declare_spec_compare(const Command& spec) {
  const Command command = spec.subcommand("compare", "Measure the distance between two specifications");
  CompareFiles& files = command.runs(compare_files);
  command.path("A", files.first, "A specification", Presence::Required);
  command.path("B", files.second, "Another, with the same columns", Presence::Required);
}

}  // namespace hetra::cli
