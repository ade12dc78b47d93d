#include "mixed/model/covariance_forms.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "mixed/crossproducts/centring.hpp"

namespace hetra::diffs {

RandomTerm domain_term(const Sums& sums, Index domains, Index rows, Dense gram) {
  RandomTerm term{"",
                  sums.terms.varying,
                  {},
                  domains,
                  rows,
                  std::move(gram),
                  std::max<Index>(-1, sums.intercept - sums.global()),
                  effects_to_centred(sums.centring, sums.global(), sums.varying())};
  const auto& blocks = sums.structure.blocks;
  for (const std::string& column : term.columns)
    term.blocks.push_back(blocks.contains(column) ? blocks.at(column) : 0);
  return term;
}

RandomTerm domain_term(const ReducedDomains& domains) {
  const Index p = domains.global();
  const Index q = domains.varying();
  RandomTerm term =
      domain_term(domains.sums(), domains.size(), domains.rows(), domains.total().block(p, p, q, q));
  term.intercept = std::max<Index>(-1, domains.sums().ones(domains.total().data(), domains.rows()) - p);
  return term;
}

Dense pattern_of(const RandomTerm& term, Covariance form) {
  const bool is_narrow = is_isotropic(form) || form == Covariance::Diagonal;
  return Dense::NullaryExpr(term.width(), term.width(), [&](Index i, Index j) {
    return static_cast<double>(i == j ||
                               (!is_narrow && (term.blocks.empty() || term.blocks[i] == term.blocks[j])));
  });
}

Index parameter_count(const RandomTerm& term, Covariance form) {
  if (form != Covariance::Unstructured) return parameter_count(form, term.width());
  return (pattern_of(term, form).count() + term.width()) / 2;
}

bool is_isotropic(Covariance form) {
  return form == Covariance::Isotropic || form == Covariance::ScaledIsotropic;
}

Index parameter_count(Covariance form, Index terms) {
  if (form == Covariance::Given) return 0;
  if (is_isotropic(form)) return 1;
  return form == Covariance::Diagonal ? terms : terms * (terms + 1) / 2;
}

Dense standard_basis(const RandomTerm& term, Covariance form) {
  const Dense& gram = term.gram;
  // The narrower forms, and the other blocks, are those of the columns as they were given.
  Dense basis = term.to_centred;
  const Index ones = form == Covariance::Unstructured || form == Covariance::Auto ? term.intercept : -1;
  const Dense pattern = pattern_of(term, form);
  for (Index k = 0; k < term.width() && ones >= 0; ++k) {
    if (k != ones && pattern(ones, k) > 0) basis(ones, k) = -gram(ones, k) / gram(ones, ones);
  }
  Eigen::VectorXd squares = sandwich(basis.transpose(), gram).diagonal();
  if (form == Covariance::Isotropic) squares.setConstant(squares.mean());
  for (Index k = 0; k < term.width(); ++k) {
    if (squares[k] > 0 && !backend::is_dependent(squares[k], gram(k, k)))
      basis.col(k) *= std::sqrt(static_cast<double>(term.rows) / squares[k]);
  }
  return basis;
}

Dense rescale_covariance(Covariance form, const Dense& covariance, const Dense& spread,
                         const Dense& information) {
  // A variance that reached zero could never leave it.
  constexpr double kLeast = 1e-10;
  if (form == Covariance::Given) return covariance;
  Dense next = covariance;
  if (form == Covariance::Unstructured) {
    // The solution of next * information * next = covariance * spread * covariance.
    const Dense root = matrix_power(information, 0.5);
    next = sandwich(pseudo_inverse(root), matrix_power(sandwich(product(root, covariance), spread), 0.5));
    next.diagonal().array() += kLeast;
    return next;
  }
  for (Index k = 0; k < next.rows(); ++k) {
    const double wanted = is_isotropic(form) ? spread.trace() : spread(k, k);
    const double expected = is_isotropic(form) ? information.trace() : information(k, k);
    if (expected > 0) next(k, k) = std::max(kLeast, next(k, k) * wanted / expected);
  }
  return next;
}

Dense raw_covariance(const RandomTerm& term, const Dense& centred) {
  Dense raw = sandwich(term.to_raw(), centred);
  // What the way there and back leaves of an entry that is zero is rounding.
  const Dense sizes = sandwich(term.to_raw().cwiseAbs(), centred.cwiseAbs());
  raw = (raw.array().abs() > 1e-14 * sizes.array()).select(raw, 0);
  return (raw + Dense(raw.transpose())) / 2;
}

void settle_boundary(const RandomTerm& term, Covariance form, Dense& ratio, Notes& notes) {
  ratio = (ratio + Dense(ratio.transpose())) / 2;
  Dense raw = raw_covariance(term, ratio);
  // How much each effect adds to a mean level's sum of squares, in units of the noise variance.
  Eigen::VectorXd sizes =
      raw.diagonal().cwiseProduct(sandwich(term.to_centred.transpose(), term.gram).diagonal()) /
      static_cast<double>(term.levels);
  if (is_isotropic(form)) sizes.setConstant(sizes.maxCoeff());
  const std::string by_factor = term.factor.empty() ? "" : fmt::format(" by '{}'", term.factor);
  bool any_zero = false;
  for (Index k = 0; k < term.width(); ++k) {
    if (sizes[k] > backend::kNegligibleEffect) continue;
    raw.row(k).setZero();
    raw.col(k).setZero();
    any_zero = true;
    const bool is_factors_own = !term.factor.empty() && k == term.intercept;
    notes.add(NoteKind::Boundary,
              fmt::format("boundary fit: the effect of '{}'{} has variance 0",
                          is_factors_own ? term.factor : term.columns[k], is_factors_own ? "" : by_factor));
  }
  if (any_zero) ratio = sandwich(term.to_centred, raw);
  if (any_zero || form != Covariance::Unstructured) return;
  const Dense standard = in_basis(standard_basis(term, form), ratio);
  const Dense correlation = sandwich(standard.diagonal().cwiseSqrt().cwiseInverse().asDiagonal(), standard);
  if (!(spectrum(correlation).values[0] > 1e-6)) {
    notes.add(
        NoteKind::Boundary,
        fmt::format("boundary fit: the effects' covariance{} is singular, so some are perfectly correlated",
                    by_factor));
  }
}

}  // namespace hetra::diffs
