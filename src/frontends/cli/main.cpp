#include "frontends/cli/commands.hpp"

namespace hetra::cli {
namespace {

void declare_all(const Command& root) {
  declare_info(root);
  const Command diffs = root.subcommand("diffs", "Find the domains that share a regression");
  declare_diffs_fit(diffs);
  declare_diffs_fit_each(diffs);
  declare_diffs_predict(diffs);
  declare_diffs_means(diffs);
  declare_diffs_compare(diffs);
  declare_diffs_summarise(diffs);
  declare_diffs_simulate(diffs);
  const Command spec = root.subcommand("spec", "Summarise a table as a specification");
  declare_spec_create(spec);
  declare_spec_compare(spec);
  declare_train(root);
  declare_market(root);
  declare_reuse(root);
  declare_predict(root);
  declare_audit(root);
}

}  // namespace
}  // namespace hetra::cli

int main(int argc, char** argv) {
  return hetra::cli::run_program("hetra", argc, argv, hetra::cli::declare_all);
}
