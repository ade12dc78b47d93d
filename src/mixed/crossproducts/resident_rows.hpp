// The two sources of cross-products that need the rows, which stay in the back end's memory for a whole fit.
// A Gaussian model's rows are whitened by its noise structure. Any other's are reweighted at its estimates.
#pragma once

#include "mixed/crossproducts/design.hpp"
#include "mixed/crossproducts/reduced_domains.hpp"

namespace hetra::diffs {

class ResidentRows {
 public:
  using About = backend::ExpandLevels::About;

  /// `known` stands in place of the kept rows' offsets, unless it is empty.
  ResidentRows(const Job& job, backend::Backend& backend, const DomainSet& set,
               std::span<const Index> subgroup_of, const MixedDesign::Choices& choices,
               std::span<const double> known);

  [[nodiscard]] const MixedDesign& design() const { return design_; }
  [[nodiscard]] backend::Backend& backend() const { return backend_; }
  [[nodiscard]] const Job& job() const { return job_; }
  /// With the entries as they were last loaded.
  [[nodiscard]] backend::MixedRows view() const;

  /// As model/nuisance.hpp lists them. A Gaussian model must then be whitened again.
  void set_nuisance(const Eigen::VectorXd& parameters);
  [[nodiscard]] const Eigen::VectorXd& nuisance() const { return nuisance_; }
  [[nodiscard]] backend::Outcomes outcomes() const;
  /// Over all ranks, what the deviance has besides the sums of `expand`, and then its slopes in the
  /// dispersion's coefficients. Not for a family with noise.
  [[nodiscard]] const Eigen::VectorXd& constants() const { return constants_; }
  /// Over all ranks, the sum of `backend::VisitSlopes` for this Q.
  [[nodiscard]] Dense visit_slopes(const Dense& middle) const;
  /// For a Gaussian model. A time of 0 takes the rows as independent.
  void whiten(const SerialCorrelation& correlation);
  /// Over all ranks, of the noise's covariance over its variance.
  [[nodiscard]] double log_determinant() const { return log_determinant_; }
  /// Multiplies each random term's entries by its factor.
  void load(std::span<const Dense> factors);

  /// Expands the rows at these coefficients and effects, which are the leading term's and then the others'.
  /// Returns the two sums of `backend::ExpandLevels` over all ranks.
  Eigen::VectorXd expand(const Eigen::VectorXd& coefficients, double* effects, About about,
                         bool keeps_positive);
  [[nodiscard]] backend::Expansions expansions() const;
  [[nodiscard]] const double* inverses() const { return inverses_.data(); }
  [[nodiscard]] backend::Rows<const double> level_sums() const { return level_sums_.rows(2); }
  /// For each row, `start` less its weight times its predictor by these alone. Either may be left out.
  [[nodiscard]] Buffer<double> less_weighted(const double* start, const Eigen::VectorXd& coefficients,
                                             const double* effects) const;
  /// Each row's predictor by these alone.
  [[nodiscard]] Buffer<double> predictors(const double* effects) const;

  /// The dense columns with independent noise of one variance. For any but a Gaussian model the response is
  /// the working one of the last expansion, by these scores or else by its own.
  [[nodiscard]] backend::Rows<const double> working_rows(double* scores = nullptr);
  /// The leading levels' Gram matrices of such rows.
  void in_gram_parts(backend::Rows<const double> rows, const ReducedLevels::Use& use) const;
  /// Their reduced forms, which last until the next whitening or reweighting.
  [[nodiscard]] const ReducedLevels& levels();

  /// Over all ranks, the Gram matrix of the entries as they came, at the last weights.
  [[nodiscard]] Dense entry_gram() const;
  /// For each coefficient, the most by which a unit of it moves a row's predictor.
  [[nodiscard]] Eigen::VectorXd reach() const;
  /// For each leading level, its part of the noise's log-determinant, apart from the weights.
  [[nodiscard]] std::vector<double> serial_log_determinants() const;

 private:
  [[nodiscard]] Buffer<double> sorted(std::span<const double> values) const;
  void take_columns();
  void tally_counts();
  void sum_constants();
  [[nodiscard]] backend::Visits visits() const;
  [[nodiscard]] backend::MixedRows view(const Buffer<double>& dense, const Buffer<double>& entries) const;
  [[nodiscard]] const Buffer<double>& dense() const {
    return whitened_dense_.size() > 0 ? whitened_dense_ : dense_;
  }
  [[nodiscard]] const Buffer<double>& entries() const {
    return whitened_entries_.size() > 0 ? whitened_entries_ : entries_;
  }

  const Job& job_;
  backend::Backend& backend_;
  MixedDesign design_;
  const FamilyTraits& family_;
  Index entry_count_;  ///< of a row, once it is whitened
  Index level_length_;
  Buffer<Index> order_, starts_;
  ResidentLists couplings_;
  Buffer<Place> level_of_, coupling_of_;
  Buffer<double> prior_weights_, trials_, offsets_, times_, dense_, entries_, nuisance_terms_;

  /// Counts that share a dispersion have few distinct constants: each count, its weight in all, and a 1.
  Buffer<double> tallied_counts_, tallied_weights_, tallied_terms_;
  Eigen::VectorXd nuisance_, constants_;
  Buffer<double> staged_nuisance_, whiteners_;

  SerialCorrelation correlation_{-1};
  double of_weights_ = 0, log_determinant_ = 0;
  Buffer<double> whitened_dense_, whitened_entries_, log_innovations_;
  std::vector<Dense> factors_;
  Buffer<double> loaded_, expansions_, inverses_, scratch_, level_sums_, working_;
  std::optional<ReducedLevels> levels_;
};

}  // namespace hetra::diffs
