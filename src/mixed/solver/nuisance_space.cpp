#include "mixed/solver/nuisance_space.hpp"

#include <fmt/core.h>

#include "hetra/spelling.hpp"
#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

/// Over all ranks. Under a hurdle the mean and the variance are those of the rows that pass it.
struct ResponseMoments {
  explicit ResponseMoments(const ResidentRows& rows) {
    const Structure& structure = rows.design().sums->structure;
    const backend::Rows<const double> dense = rows.outcomes().dense;
    shares = VectorXd::Zero(std::max<Index>(1, std::ssize(structure.categories)));
    Eigen::Vector4d sums = Eigen::Vector4d::Zero();
    for (const double y :
         gathered(rows.backend(), {dense.data + dense.width - 1, dense.width}, dense.count, 1).to_host()) {
      if (y == 0 || shares.size() > 1) ++shares[static_cast<Index>(y)];
      const bool counts = y != 0 || structure.family.zeros != Zeros::Hurdle;
      sums += Eigen::Vector4d(1, counts ? 1 : 0, y, y * y);
    }
    rows.job().ranks().sum(std::span(sums.data(), 4));
    rows.job().ranks().sum(std::span(shares.data(), shares.size()));
    shares /= sums[0];
    mean = sums[2] / sums[1];
    variance = sums[3] / sums[1] - mean * mean;
    if (traits_of(structure.family).has_dispersion && !traits_of(structure.family).is_count &&
        !(variance > 1e-14 * mean * mean))
      throw DataError(kConstantResponse);
  }

  VectorXd shares;  ///< of the zeros, or of each category
  double mean = 0, variance = 0;
};

/// The terms of one nuisance predictor.
struct Block {
  /// `products` are the terms' mean products.
  Block(const Dense& products, VectorXd its_means, bool is_centred) : means(std::move(its_means)) {
    const PartialInverse whole = invert_independent(products, products.diagonal());
    ones = whole.inverse.lazyProduct(means);
    std::vector<Index> free;
    for (Index k = 0; k < means.size(); ++k) {
      if (std::ranges::count(whole.dependent, k) == 0) free.push_back(k);
    }
    // Gram and Schmidt's method, after the constant if that is to be left out.
    basis = Dense(means.size(), 0);
    for (const Index k : free) {
      VectorXd next = VectorXd::Unit(means.size(), k) - (is_centred ? means[k] : 0) * ones;
      next -=
          basis.lazyProduct(VectorXd(basis.transpose().lazyProduct(VectorXd(products.lazyProduct(next)))));
      const double square = next.dot(products.lazyProduct(next));
      if (!(square > 1e-11 * products(k, k))) continue;
      basis.conservativeResize(Eigen::NoChange, basis.cols() + 1);
      basis.rightCols(1) = next / std::sqrt(square);
    }
  }

  VectorXd means, ones;  ///< the second gives the predictor that is nearest to 1 in all rows
  Dense basis;
};

std::pair<Block, Block> blocks_of(const ResidentRows& rows, bool has_noise) {
  const backend::Outcomes outcomes = rows.outcomes();
  Communicator& ranks = rows.job().ranks();
  Dense products = gram_of(rows.backend(), outcomes.terms);
  VectorXd means = column_sums(rows.backend(), outcomes.terms);
  ranks.sum(std::span(products.data(), products.size()));
  ranks.sum(std::span(means.data(), means.size()));
  const auto count = static_cast<double>(ranks.total(outcomes.terms.count));
  const Index first = outcomes.dispersions;
  const Index second = means.size() - first;
  return {Block(products.topLeftCorner(first, first) / count, means.head(first) / count, has_noise),
          Block(products.bottomRightCorner(second, second) / count, means.tail(second) / count, false)};
}

}  // namespace

NuisanceSpace::NuisanceSpace(const ResidentRows& rows)
    : start(VectorXd::Zero(rows.nuisance().size())),
      basis(Dense::Identity(start.size(), start.size())),
      of_noise(start) {
  const Distribution family = rows.design().sums->structure.family;
  const FamilyTraits& traits = traits_of(family);
  std::optional<ResponseMoments> moments;
  if (!backend::is_canonical(family)) moments.emplace(rows);
  if (moments && traits.is_ordinal) {
    double below = 0;
    for (Index k = 0; k < start.size(); ++k)
      start[k] = backend::rough_predictor(family.link, below += moments->shares[k]);
    start.array() -= start.mean();
    basis = (basis.array() - 1 / static_cast<double>(start.size())).leftCols(start.size() - 1).eval();
    return;
  }
  if (moments) predictor = backend::rough_predictor(family.link, std::abs(moments->mean));
  if (rows.outcomes().terms.width == 0) return;

  const auto [dispersion, zero] = blocks_of(rows, traits.has_noise);
  basis = Dense::Zero(start.size(), dispersion.basis.cols() + zero.basis.cols());
  basis.topLeftCorner(dispersion.basis.rows(), dispersion.basis.cols()) = dispersion.basis;
  basis.bottomRightCorner(zero.basis.rows(), zero.basis.cols()) = zero.basis;
  if (!moments) {
    of_noise = dispersion.ones;
    if (std::abs(dispersion.means.dot(of_noise) - 1) > 1e-6)
      throw InvalidArgument(fmt::format(
          "{} needs an intercept, or the fit would depend on the response's unit", spelt("dispersion")));
    return;
  }
  double rough = 1;
  backend::Families::visit(
      family.kind, [&](auto entry) { rough = entry.rough_dispersion(moments->mean, moments->variance); });
  const double extra = moments->shares[0] / (family.zeros == Zeros::Hurdle ? 1 : 2);
  start.head(dispersion.ones.size()) = std::log(rough) * dispersion.ones;
  start.tail(zero.ones.size()) = std::log(extra / (1 - extra)) * zero.ones;
}

}  // namespace hetra::diffs
