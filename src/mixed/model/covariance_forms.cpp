#include "mixed/model/covariance_forms.hpp"

#include <algorithm>

#include "mixed/crossproducts/centring.hpp"

namespace hetra::diffs {

bool is_isotropic(Covariance form) {
  return form == Covariance::Isotropic || form == Covariance::ScaledIsotropic;
}

Index parameter_count(Covariance form, Index terms) {
  if (form == Covariance::Given) return 0;
  if (is_isotropic(form)) return 1;
  return form == Covariance::Diagonal ? terms : terms * (terms + 1) / 2;
}

Dense standard_basis(const ReducedDomains& domains, Covariance form) {
  const Index q = domains.varying();
  const Dense gram = domains.total().block(domains.global(), domains.global(), q, q);
  const bool centres = form == Covariance::Unstructured || form == Covariance::Auto;
  const Index intercept = centres ? varying_intercept(domains.sums(), domains.total(), domains.rows()) : -1;
  // The narrower forms are those of the columns as they were given.
  Dense basis = intercept >= 0 ? Dense::Identity(q, q)
                               : effects_to_centred(domains.sums().centring, domains.global(), q);
  if (intercept >= 0) {
    basis.row(intercept) = -gram.row(intercept) / gram(intercept, intercept);
    basis(intercept, intercept) = 1;
  }
  Eigen::VectorXd squares = sandwich(basis.transpose(), gram).diagonal();
  if (form == Covariance::Isotropic) squares.setConstant(squares.mean());
  for (Index k = 0; k < q; ++k) {
    if (squares[k] > 0 && !backend::is_dependent(squares[k], gram(k, k)))
      basis.col(k) *= std::sqrt(static_cast<double>(domains.rows()) / squares[k]);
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

}  // namespace hetra::diffs
