// Rows in the order of their times. Under AR(1) noise two rows of a domain have the correlation
// a = exp(-gap / correlation_time). The rows (r_t - a r_previous) / sqrt(1 - a^2) then have independent noise
// of the same variance, so their Gram matrices go through the algebra of independent rows. The
// log-determinant of the rows' correlation matrix, the sum of log(1 - a^2), is all that the likelihood needs
// besides.
#pragma once

#include "mixed/solver/reduced_domains.hpp"

namespace hetra::diffs {

/// Rows [time X Z y] by rising time. Two at one time are a DataError.
Matrix in_time_order(const Matrix& series, const std::string& domain);

/// The Gram matrix of one domain's ordered rows, once they are centred and decorrelated.
Dense decorrelated_gram(const Matrix& ordered, const Centring& centring, double correlation_time);

class Series {
 public:
  Series(const Job& job, backend::Backend& backend, DomainSet domains);

  /// Collective. About the median time from one row of a domain to its next; 0 if no domain has two.
  [[nodiscard]] double typical_gap() const;
  /// Sums of these domains alone, without folds.
  [[nodiscard]] Sums decorrelated(double correlation_time) const;
  [[nodiscard]] Folds decorrelated_folds(double correlation_time) const;

 private:
  const Job& job_;
  backend::Backend& backend_;
  DomainSet domains_;
  Matrix rows_;  ///< as `Decorrelate` reads them, behind one row that belongs to no domain
  std::vector<Index> offsets_{0};
  Index intercept_;
};

}  // namespace hetra::diffs
