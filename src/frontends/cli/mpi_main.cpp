#include "frontends/cli/commands.hpp"
#include "hetra/mpi.hpp"

namespace hetra::cli {
namespace {

void declare_collective(const Command& root) {
  declare_info(root);
  const Command diffs = root.subcommand("diffs", "Find the domains that share a regression");
  declare_diffs_fit(diffs);
  declare_diffs_fit_each(diffs);
  declare_diffs_compare(diffs);
  declare_spec_create(root.subcommand("spec", "Summarise a table as a specification"));
}

}  // namespace
}  // namespace hetra::cli

// NOLINTNEXTLINE(bugprone-exception-escape): over_mpi throws only if MPI has not started.
int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int status = hetra::cli::run_program("hetra-mpi", argc, argv, hetra::cli::declare_collective,
                                             hetra::over_mpi(MPI_COMM_WORLD));
  MPI_Finalize();
  return status;
}
