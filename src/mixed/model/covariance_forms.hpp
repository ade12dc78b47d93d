// What REML and the mixture search both need to know about the forms of covariance.
#pragma once

#include "mixed/solver/reduced_domains.hpp"

namespace hetra::diffs {

bool is_isotropic(Covariance form);
Index parameter_count(Covariance form, Index terms);
/// Whether it is unstructured with 20 terms or more. REML then needs hundreds of costly steps for the last
/// digits, and for each further start.
inline bool is_large(Covariance form, Index terms) { return form == Covariance::Unstructured && terms >= 20; }

/// T such that the columns of Z T have mean square 1, as far as T S T' still has this form when S has.
/// Working with S makes every start and tolerance free of the columns' units. For Unstructured and Auto, the
/// other columns are also centred if there is an intercept.
Dense standard_basis(const ReducedDomains& domains, Covariance form);

/// The S for which T S T' is this covariance.
inline Dense in_basis(const Dense& basis, const Dense& covariance) {
  return sandwich(solve_general(basis, Dense::Identity(basis.rows(), basis.rows())), covariance);
}

/// One multiplicative step towards the covariance at which the scores' `spread` equals their `information`.
/// It keeps the form, and lands on the answer at once when the domains' own estimates are exact.
Dense rescale_covariance(Covariance form, const Dense& covariance, const Dense& spread,
                         const Dense& information);

}  // namespace hetra::diffs
