// hetra_bench_fit DOMAINS [rows]: the seconds of a default fit from rows in memory, or else those rows'
// bytes. python_overhead.py runs it.
#include <chrono>
#include <cstdio>
#include <hetra/hetra.hpp>

int main(int argc, char** argv) try {
  using hetra::Index;
  if (argc < 2) throw hetra::InvalidArgument("give the number of domains");
  const auto source = hetra::diffs::simulate({.domains = std::stoll(argv[1])});
  hetra::Matrix rows(0, source.terms.size() + 1);
  rows.reserve_rows(source.options.domains * source.options.rows);
  for (Index domain = 0; domain < source.options.domains; ++domain) {
    const hetra::Matrix own = source.rows(domain);
    for (Index i = 0; i < own.rows(); ++i) rows.append_row(own.row(i));
  }
  if (argc > 2)
    return std::fwrite(rows.data(), sizeof(double) * rows.columns(), rows.rows(), stdout) > 0 ? 0 : 1;

  std::vector<Index> offsets{0};
  std::vector<std::string> names;
  for (Index domain = 0; domain < source.options.domains; ++domain) {
    offsets.push_back(offsets.back() + source.options.rows);
    names.push_back(std::to_string(domain));
  }
  const auto fit = [&] {
    const hetra::Context context;
    hetra::diffs::Summaries summaries(source.terms);
    summaries.add(context, rows, offsets, names);
    summaries.drop_aliased(context);
    hetra::diffs::fit_mixture(context, summaries);
  };
  fit();  // Python repeats its fit in one process, so neither side's median pays for a cold one.
  const auto start = std::chrono::steady_clock::now();
  fit();
  std::printf("%.3f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
} catch (const std::exception& error) {
  std::fprintf(stderr, "hetra_bench_fit: %s\n", error.what());
  return 1;
}
