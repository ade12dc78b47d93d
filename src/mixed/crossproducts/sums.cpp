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

}  // namespace hetra::diffs
