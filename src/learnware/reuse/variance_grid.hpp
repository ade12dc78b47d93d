// A kernel that is a sum of parts with unknown variances,
//   K = sum_k v_k F_k F_k',     v_k in {0, u_k, 7 u_k, 49 u_k, ...},
// and the search for the variances that the labelled rows make likely. Predictions are averaged over those by
// their posterior. With few rows that is far steadier than choosing one setting by cross-validation.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "core/job.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::learnware {

/// Only so many rows enter the evidence, whose cost is cubic. All rows enter the coefficients.
constexpr Index kEvidenceRows = 300;

struct KernelPart {
  Dense features;             ///< F, with a row for each labelled row
  double first_variance = 0;  ///< u_k
  int top_step = 0;
  int least_step = 0;  ///< 0 lets the variance be zero
};

/// One candidate for the scores to which a process is added.
struct Baseline {
  Dense scores;
  double log_prior = 0;
  bool is_usual = false;  ///< whether it gets the bonus for needing no correction
};

struct ProcessFit {
  std::vector<Dense> coefficients;  ///< for each part, of its features
  std::vector<double> shares;       ///< the posterior of each baseline
  Dense held_out;                   ///< each row's scores, from a fit to the others
};

/// For each part, the step of its variance.
using Steps = std::vector<int>;

class VarianceGrid {
 public:
  /// Settings whose posterior is this many logarithms below the best are left out: Occam's window.
  static constexpr double kWindow = 7;

  /// `rows` enter the evidence. `bonus_for_none` favours the usual baselines with all variances at their
  /// least.
  VarianceGrid(const Job& job, std::span<const KernelPart> parts, std::vector<Index> rows,
               double bonus_for_none);

  /// The settings that matter, the likeliest first, and always the least. It looks at about `most`.
  std::vector<Steps> likely_settings(const std::function<double(const Steps&)>& log_posterior,
                                     std::size_t most);

  [[nodiscard]] const std::vector<Index>& rows() const { return rows_; }
  /// All parts at this step, or as near to it as each may be.
  [[nodiscard]] Steps all_at(int step) const;
  [[nodiscard]] double log_prior(const Steps& steps, const Baseline& baseline) const;
  /// K, between the evidence's rows.
  [[nodiscard]] Dense kernel(const Steps& steps) const;
  /// X, for all rows, such that K = X X'.
  [[nodiscard]] Dense design(const Steps& steps) const;
  /// Adds each part's coefficients for the function K duals, if the evidence took all rows.
  void add_duals(const Steps& steps, const Dense& duals, std::vector<Dense>& of_rows) const;
  /// From what `add_duals` has summed.
  [[nodiscard]] std::vector<Dense> coefficients(std::vector<Dense> of_rows) const;
  /// For the function X solution.
  [[nodiscard]] std::vector<Dense> coefficients(const Steps& steps, const Dense& solution) const;

 private:
  [[nodiscard]] double variance(const Steps& steps, std::size_t k) const;
  [[nodiscard]] Index width(const Steps& steps, std::size_t k) const;
  double visit(const Steps& steps);
  void climb(std::size_t k);
  void visit_neighbours(Steps steps);
  [[nodiscard]] std::vector<Steps> ranked() const;

  const Job& job_;
  std::span<const KernelPart> parts_;
  std::vector<Index> rows_;
  double bonus_for_none_;
  std::vector<Dense> kernels_;
  Steps least_;
  std::function<double(const Steps&)> log_posterior_;
  std::map<Steps, double> seen_;
};

/// The error for a system that rounding has made singular.
[[noreturn]] void throw_unsolvable();

}  // namespace hetra::learnware
