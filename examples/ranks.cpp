// Both methods on rows that are spread over MPI's ranks: mpirun -n 3 hetra_example_ranks
#include <hetra/hetra.hpp>
#include <hetra/mpi.hpp>
#include <iostream>

namespace {

void analyse(const hetra::Context& context) {
  namespace diffs = hetra::diffs;
  const hetra::Communicator& ranks = context.ranks();
  const auto source = diffs::simulate({.domains = 40, .global = 1, .varying = 4, .subgroups = 3});

  // Each rank has some rows of every domain.
  diffs::Summaries summaries(source.terms);
  hetra::Table table{{"x0", "z0", "z1", "z2", "z3", "y"}, hetra::Matrix(0, 6)};
  std::vector<std::string> domains;
  for (hetra::Index domain = 0; domain < 40; ++domain) {
    const hetra::Matrix rows = source.rows(domain);
    for (hetra::Index i = ranks.rank(); i < rows.rows(); i += ranks.size()) {
      table.values.append_row(rows.row(i));
      domains.push_back(std::to_string(domain));
    }
  }
  summaries.add(context, table.values, domains);
  summaries.share_out(context);

  const auto fit = diffs::fit_mixture(context, summaries);
  const auto spec = hetra::learnware::create_spec(context, table, {.size = 10});
  if (ranks.rank() > 0) return;
  std::cout << fit.subgroups.size() << " subgroups, noise " << fit.variances.noise << '\n'
            << spec.spec.rows << " rows, squared MMD " << spec.mmd2 << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int status = 0;
  try {
    const auto ranks = hetra::over_mpi(MPI_COMM_WORLD);
    // A failure on any rank is then thrown on all of them.
    ranks->together([&] { analyse(hetra::Context({.communicator = ranks})); });
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  MPI_Finalize();
  return status;
}
