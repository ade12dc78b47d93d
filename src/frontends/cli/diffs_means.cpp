#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "jobs/regression/means.hpp"

namespace hetra::cli {
namespace {

struct ModelFiles {
  std::string model;
};

void run_means(const Common& common, const MeansSettings& settings, const ModelFiles& files) {
  const Means means(load_fixed_part(files.model), settings);
  common.note(means.notes());
  print_result(common, means.json(), means.text());
}

}  // namespace

void declare_diffs_means(const Command& diffs) {
  const Command command = diffs.subcommand("means", "Marginal means of a fit, and contrasts between them");
  command.path("MODEL", command.runs(run_means).model, "A file from hetra diffs fit -o", Presence::Required);
}

}  // namespace hetra::cli
