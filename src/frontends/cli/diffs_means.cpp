// The commands that need only stored models.
#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "jobs/regression/means.hpp"

namespace hetra::cli {
namespace {

struct ModelFiles {
  std::string model;
  std::string larger;
};

/// Without its domains, which may be millions.
io::RegressionModel load_fixed_part(const std::string& path) {
  return io::load_regression_for(
      path, [](const io::Design&) -> io::DomainFilter { return [](std::string_view) { return false; }; });
}

void run_means(const Common& common, const MeansSettings& settings, const ModelFiles& files) {
  const Means means(load_fixed_part(files.model), settings);
  common.note(means.notes());
  print_result(common, means.json(), means.text());
}

void run_comparison(const Common& common, const NoSettings& /*settings*/, const ModelFiles& files) {
  const auto ratio = io::compare(load_fixed_part(files.model), load_fixed_part(files.larger));
  print_result(common, comparison_json(ratio), comparison_text(ratio));
}

}  // namespace

void declare_diffs_means(const Command& diffs) {
  const Command command = diffs.subcommand("means", "Marginal means of a fit, and contrasts between them");
  command.path("MODEL", command.runs(run_means).model, "A file from hetra diffs fit -o", Presence::Required);
}

void declare_diffs_compare(const Command& diffs) {
  const Command command = diffs.subcommand("compare", "The likelihood-ratio test of two nested fits");
  ModelFiles& files = command.runs(run_comparison);
  command.path("SMALLER", files.model, "A file from hetra diffs fit -o", Presence::Required);
  command.path("LARGER", files.larger, "One of the same rows, with more terms", Presence::Required);
}

}  // namespace hetra::cli
