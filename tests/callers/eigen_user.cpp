// A caller whose Eigen has another alignment and vector width than hetra's. Were one's templates to stand in
// for the other's, the heap would be corrupted.
#include <Eigen/Cholesky>
#include <hetra/hetra.hpp>
#include <iostream>

int main() {
  using Dense = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const hetra::Context context;
  const auto source = hetra::diffs::simulate();
  hetra::diffs::Summaries summaries(source.terms);
  double gap = 0;
  for (hetra::Index domain = 0; domain < source.options.domains; ++domain) {
    const hetra::Matrix own = source.rows(domain);
    const Dense rows = Eigen::Map<const Dense>(own.data(), own.rows(), own.columns());
    summaries.add(context, own, std::vector(own.rows(), std::to_string(domain)));
    const Dense gram = rows.transpose() * rows;
    const Dense ratio = gram.llt().solve(Eigen::Map<const Dense>(summaries.gram(domain).data(), 21, 21));
    gap = std::max(gap, (ratio - Dense::Identity(21, 21)).norm());
  }
  std::cout << hetra::diffs::fit_mixture(context, summaries).subgroups.size() << " subgroups, "
            << (gap < 1e-8 ? "equal" : "unequal") << " sums\n";
}
