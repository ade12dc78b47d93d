#include "mixed/crossproducts/sums.hpp"

#include "mixed/crossproducts/centring.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

std::vector<double> Sums::square(Index domain, const Centring& wanted) const {
  const Dense whole = unpack_symmetric(grams.row(domain).data(), width());
  std::vector<double> gram(whole.data(), whole.data() + whole.size());
  recentre(gram, centring, wanted);
  return gram;
}

void Sums::add_square(Index domain, std::span<const double> gram) {
  add_lower_triangle(grams.row(domain), gram.data(), width());
}

// Should a column of other values have a column of ones' sum of squares, taking it for one changes only which
// of two equivalent codings is used.
Index Sums::ones(const double* total, Index count) const {
  for (Index k = terms.size() - 1; k >= 0 && intercept < 0; --k) {
    if (total[k * (width() + 1)] == static_cast<double>(count)) return k;
  }
  return intercept;
}

}  // namespace hetra::diffs
