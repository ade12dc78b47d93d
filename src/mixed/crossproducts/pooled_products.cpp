// A domain's Gram matrix is E + W: what Z explains, and what it leaves. E follows from Z'[X Z y] alone. In W,
// put the residual e of the total's least-squares fit in the place of y. The domain keeps the block S of e
// and the global terms that are not pooled. With L, the total's regression of all columns on those, its W
// becomes
//   L S L' + share (sum W - L (sum S) L'),
// for shares by degrees of freedom. That adds up to sum W, and leaves each domain its residual sum of
// squares.
#include <numeric>

#include "mixed/crossproducts/sums.hpp"
#include "numerics/linear_algebra.hpp"
#include "support/thin_sums.hpp"

namespace hetra::diffs {
namespace {

struct SplitGram {
  Dense explained;
  Dense left;
  double degrees_of_freedom;
};

SplitGram split_gram(const DomainSums::Part& part, const Sums& all, const Centring& centring) {
  const Terms& terms = all.terms;
  const RowSums sums(part.gram, part.rows, centring, all.intercept);
  const Eigen::Map<const Dense> gram(part.gram.data(), sums.width(), sums.width());
  std::vector<Index> kept(terms.varying.size());
  std::iota(kept.begin(), kept.end(), std::ssize(terms.global));
  if (sums.ones() >= 0 && sums.ones() < std::ssize(terms.global)) kept.insert(kept.begin(), sums.ones());
  const Dense inner = gram(kept, kept);
  const PartialInverse inverse = invert_independent(inner, inner.diagonal());
  Dense left = gram - sandwich(gram(Eigen::all, kept), inverse.inverse);
  left(kept, Eigen::all).setZero();
  left(Eigen::all, kept).setZero();
  const Index rank = std::ssize(kept) - std::ssize(inverse.dependent);
  return {gram - left, left, static_cast<double>(std::max<Index>(0, part.rows - rank))};
}

}  // namespace

Summaries with_pooled_products(const Summaries& summaries, const std::set<std::string>& pooled_terms) {
  const Terms& terms = summaries.terms();
  const Centring centring = summaries.mean_centring();
  const Index last = terms.size();
  Dense total = Dense::Zero(last + 1, last + 1);
  Eigen::VectorXd squares = Eigen::VectorXd::Zero(last + 1);
  double degrees_of_freedom = 0;
  for (Index i = 0; i < summaries.domains(); ++i) {
    const SplitGram own = split_gram(summaries.sums_of(i, centring).all, summaries.sums(), centring);
    total += own.left;
    squares += own.left.diagonal() + own.explained.diagonal();
    degrees_of_freedom += own.degrees_of_freedom;
  }
  Dense to_residual = Dense::Identity(last + 1, last + 1);
  to_residual.block(last, 0, 1, last) =
      -product(total.block(last, 0, 1, last),
               invert_independent(total.topLeftCorner(last, last), squares.head(last)).inverse);
  std::vector<Index> own_columns;
  for (Index k = 0; k < std::ssize(terms.global); ++k) {
    if (!pooled_terms.contains(terms.global[k])) own_columns.push_back(k);
  }
  own_columns.push_back(last);
  const Dense to_own = to_residual(own_columns, Eigen::all);
  const Dense all_own = sandwich(to_own, total);
  Dense loadings =
      product(product(total, to_own.transpose()), invert_independent(all_own, squares(own_columns)).inverse);
  // A column that hardly varies within domains is left out of that inverse, but still explains itself.
  for (Index k = 0; k + 1 < std::ssize(own_columns); ++k)
    loadings.row(own_columns[k]) = Eigen::RowVectorXd::Unit(loadings.cols(), k);
  const Dense rest = total - sandwich(loadings, all_own);

  Summaries pooled(terms, summaries.structure());
  for (Index i = 0; i < summaries.domains(); ++i) {
    DomainSums sums = summaries.sums_of(i, centring);
    const SplitGram own = split_gram(sums.all, summaries.sums(), centring);
    Eigen::Map<Dense>(sums.all.gram.data(), last + 1, last + 1) =
        own.explained + sandwich(loadings, sandwich(to_own, own.left)) +
        own.degrees_of_freedom / std::max(degrees_of_freedom, 1.0) * rest;
    sums.thirds.clear();
    pooled.add(sums, centring);
  }
  return pooled;
}

}  // namespace hetra::diffs
