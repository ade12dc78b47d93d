// What the optimiser and the mixture search both need to know about the random terms and their covariances.
#pragma once

#include "mixed/crossproducts/reduced_domains.hpp"

namespace hetra::diffs {

/// A factor with its columns.
struct RandomTerm {
  std::string factor;  ///< empty for the domains
  std::vector<std::string> columns;
  std::vector<Index> blocks;  ///< for each column; empty for one block
  Index levels = 0, rows = 0;
  Dense gram;            ///< of the centred columns, with the rows' weights
  Index intercept = -1;  ///< among the columns
  Dense to_centred;      ///< takes effects of the raw columns to those of the centred

  [[nodiscard]] Index width() const { return gram.rows(); }
  /// The inverse of that shear.
  [[nodiscard]] Dense to_raw() const { return 2 * Dense::Identity(width(), width()) - to_centred; }
};

/// `gram` is that of Z.
RandomTerm domain_term(const Sums& sums, Index domains, Index rows, Dense gram);
RandomTerm domain_term(const ReducedDomains& domains);

bool is_isotropic(Covariance form);
/// That of the further factors, when the options ask for this one.
inline Covariance further_form(Covariance form) {
  return is_isotropic(form) || form == Covariance::Diagonal ? form : Covariance::Unstructured;
}
/// Ones where the term's covariance may be other than zero in this form.
Dense pattern_of(const RandomTerm& term, Covariance form);
Index parameter_count(Covariance form, Index terms);
Index parameter_count(const RandomTerm& term, Covariance form);
/// Whether it is unstructured with 20 terms or more. The optimiser then needs hundreds of costly steps for
/// the last digits, and for each further start.
inline bool is_large(Covariance form, Index terms) { return form == Covariance::Unstructured && terms >= 20; }

/// The form itself, or for Auto the widest that so many domains can support.
inline Covariance widest_form(Covariance form, Index domains, Index varying_terms) {
  if (form != Covariance::Auto) return form;
  return domains - 1 > varying_terms ? Covariance::Unstructured : Covariance::Diagonal;
}

/// T such that the columns of Z T have mean square 1, as far as T S T' still has this form when S has.
/// Working with S makes every start and tolerance free of the columns' units. For Unstructured and Auto, the
/// columns of an intercept's block are also centred.
Dense standard_basis(const RandomTerm& term, Covariance form);
inline Dense standard_basis(const ReducedDomains& domains, Covariance form) {
  return standard_basis(domain_term(domains), form);
}

/// The S for which T S T' is this covariance.
inline Dense in_basis(const Dense& basis, const Dense& covariance) {
  return sandwich(solve_general(basis, Dense::Identity(basis.rows(), basis.rows())), covariance);
}

/// One multiplicative step towards the covariance at which the scores' `spread` equals their `information`.
/// It keeps the form, and any blocks that all three have.
Dense rescale_covariance(Covariance form, const Dense& covariance, const Dense& spread,
                         const Dense& information);

/// For the raw columns.
Dense raw_covariance(const RandomTerm& term, const Dense& centred);

/// Sets the variances that are negligible to zero, and adds a note for each way in which the term is on the
/// boundary. `ratio` is its covariance over the noise variance.
void settle_boundary(const RandomTerm& term, Covariance form, Dense& ratio, Notes& notes);

}  // namespace hetra::diffs
