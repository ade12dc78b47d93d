#include "jobs/audit/audit.hpp"

#include <fmt/core.h>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"

namespace hetra::cli {
namespace {

struct AuditFiles {
  std::string file;
  std::string table;
};

void run_audit(const Common& common, const AuditSettings& settings, const AuditFiles& files) {
  const Audited found = audit(common.context(), files.file, {{files.table}}, settings);
  TextRows rows{{"kind", found.kind}, {"rows held", std::to_string(found.rows_held)}};
  if (!std::isnan(found.membership))
    rows.push_back(
        {"membership", fmt::format("{:.2f}, where 0.5 tells nothing and 1 tells all", found.membership)});
  for (const std::string& finding : found.findings) rows.push_back({"finding", finding});
  if (found.findings.empty()) rows.push_back({"findings", "none"});
  common.note(found.notes);
  print_result(common, found.json(), aligned(rows, "<<"));
  if (found.rows_held > 0)
    throw DataError(
        fmt::format("{} can be read from {}; do not share it", counted(found.rows_held, "row"), files.file));
}

}  // namespace

void declare_audit(const Command& root) {
  const Command command =
      root.subcommand("audit", "Tell what can be read about a table from a file that was made of it");
  AuditFiles& files = command.runs(run_audit);
  command.path("FILE", files.file,
               "A model, specification, predictor, market, bundle, DiffS model or file of sums",
               Presence::Required);
  command.path("TABLE", files.table, kTableHelp, Presence::Required);
}

}  // namespace hetra::cli
