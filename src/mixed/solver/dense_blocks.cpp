#include "mixed/solver/dense_blocks.hpp"

#include "shared/rank.hpp"

namespace hetra::diffs {

// A library's Cholesky stops at a dependent column. With a ridge it goes on, and such a column's pivot is the
// one that grows with the ridge.
std::vector<bool> dependent_columns(const Job& job, const Dense& gram) {
  const Eigen::ArrayXd squares = gram.diagonal();
  const auto pivots = [&](double ridge) -> Eigen::ArrayXd {
    Dense ridged = gram;
    ridged.diagonal() = (squares > 0).select(squares * (1 + ridge), 1);
    const Eigen::ArrayXd roots = cholesky(job, ridged.data(), ridged.rows(), backend::Leave::Factor);
    if (roots.hasNaN())
      throw DataError("the terms are too nearly dependent to be told apart; leave some out");
    return roots.square();
  };
  const Eigen::ArrayXd slight = pivots(backend::kRankTolerance / 10);
  const bool is_plain = (slight > 1e-3 * squares).all();
  const Eigen::ArrayXd larger = is_plain ? slight : pivots(backend::kRankTolerance);
  std::vector<bool> is_dependent(squares.size());
  for (Index k = 0; k < squares.size(); ++k) is_dependent[k] = !(squares[k] > 0) || larger[k] > 2 * slight[k];
  return is_dependent;
}

void isolate(Dense& matrix, const std::vector<bool>& chosen, double diagonal) {
  for (Index k = 0; k < matrix.rows(); ++k) {
    if (!chosen[k]) continue;
    matrix.row(k).setZero();
    matrix.col(k).setZero();
    matrix(k, k) = diagonal;
  }
}

}  // namespace hetra::diffs
