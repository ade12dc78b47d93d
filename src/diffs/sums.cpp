#include "diffs/sums.hpp"

#include "core/linear_algebra.hpp"
#include "diffs/centring.hpp"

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
