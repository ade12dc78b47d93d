#include <fmt/core.h>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "jobs/regression/summarise.hpp"

namespace hetra::cli {
namespace {

struct SummariseFiles {
  std::vector<std::string> tables;
  std::string output;
};

void run_summarise(const Common& common, const SummariseSettings& settings, const SummariseFiles& files) {
  require_one_output(common, files.output);
  const Result result = summarise(common.context(), {files.tables}, settings, files.output);
  common.note(result.notes);
  if (files.output == "-") return;
  const Json object = Json::parse(result.json);
  print_receipt(common, object,
                fmt::format("Wrote {}: the sums of {} in {}\n", files.output, counted(object["rows"], "row"),
                            counted(object["domains"], object["are_cells"] == true ? "cell" : "domain")));
}

}  // namespace

void declare_diffs_summarise(const Command& diffs) {
  const Command command =
      diffs.subcommand("summarise", "Write each domain's sums, which hetra diffs fit takes in place of rows");
  SummariseFiles& files = command.runs(run_summarise);
  command.paths("TABLE", files.tables, std::string(kTableHelp) + "; or earlier summaries");
  command.path("-o,--output", files.output, "The file of summaries to write", Presence::Required);
}

}  // namespace hetra::cli
