// mpirun -n K hetra_bench_ranks [DOMAINS]: the default DiffS fit on the paper's generator, a thread to a
// rank.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <hetra/hetra.hpp>
#include <hetra/mpi.hpp>

namespace {

using hetra::Index;

Index reductions = 0;

double seconds_of(const std::function<void()>& work) {
  const double start = MPI_Wtime();
  work();
  return MPI_Wtime() - start;
}

double largest(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return value;
}

void measure(Index domains) {
  const hetra::Context context(
      {.device = hetra::Device::Cpu, .threads = 1, .communicator = hetra::over_mpi(MPI_COMM_WORLD)});
  const hetra::Communicator& ranks = context.ranks();
  const auto source = hetra::diffs::simulate({.domains = domains});
  hetra::diffs::Summaries summaries(source.terms);
  double summarising = 0;
  for (Index domain = ranks.rank(); domain < domains; domain += ranks.size()) {
    const hetra::Matrix rows = source.rows(domain);
    summarising += seconds_of([&] {
      summaries.add(context, rows, std::vector<Index>{0, rows.rows()}, std::vector{std::to_string(domain)});
    });
  }
  summarising = largest(summarising);
  const double sharing = largest(seconds_of([&] { summaries.share_out(context); }));
  const Index shared_bytes = ranks.bytes_sent();
  reductions = 0;
  hetra::diffs::Fit fit;
  const double fitting = largest(seconds_of([&] { fit = hetra::diffs::fit_mixture(context, summaries); }));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const double mebibytes = largest(static_cast<double>(usage.ru_maxrss) / 1024);
  if (ranks.rank() > 0) return;
  fmt::print("{} ranks, {} domains: {} subgroups, noise variance {:.12f}\n", ranks.size(), domains,
             fit.subgroups.size(), fit.variances.noise);
  fmt::print("{:.2f} s: summaries {:.2f}, sharing out {:.2f}, fit {:.2f}\n", summarising + sharing + fitting,
             summarising, sharing, fitting);
  for (const auto& stage : fit.report.stages) fmt::print("  {} {:.2f}\n", stage.name, stage.seconds);
  fmt::print(
      "each rank: at most {:.0f} MiB; rank 0 sent {} bytes to share out, and {} in {} reductions to fit\n",
      mebibytes, shared_bytes, ranks.bytes_sent() - shared_bytes, reductions);
}

}  // namespace

// MPI's profiling interface lets a program stand in for any of its functions.
int MPI_Reduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
               MPI_Comm comm) {
  ++reductions;
  return PMPI_Reduce(sendbuf, recvbuf, count, datatype, op, root, comm);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    measure(argc > 1 ? std::stoll(argv[1]) : 100'000);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hetra_bench_ranks: %s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
