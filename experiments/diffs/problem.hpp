// The DiffS authors' protocol: whole domains are split, and every method is scored in the same way.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <span>
#include <vector>

#include "hetra/diffs.hpp"

namespace hetra::experiments {

using Dense = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<const Dense> as_dense(const Matrix& matrix) {
  return {matrix.data(), matrix.rows(), matrix.columns()};
}

struct Domains {
  diffs::Terms terms;
  std::vector<std::string> names;
  std::function<Matrix(Index domain)> rows;  ///< [X Z y]

  [[nodiscard]] std::vector<Index> all() const;
  [[nodiscard]] diffs::Summaries summarise(const Context& context, std::span<const Index> some) const;
};

/// The simulation must outlive them.
Domains domains_of(const diffs::Simulation& simulation);

struct Solution {
  Dense coefficients;         ///< a row for each subgroup: the global ones, then the varying ones
  std::vector<Index> labels;  ///< of the training domains
};

Solution solution_of(const diffs::Fit& fit);

/// Domains that no fit sees. Each joins the subgroup nearest to its own estimate, which comes from the very
/// responses that are then scored. That is the authors' way, and no true hold-out.
struct Scored {
  Scored(const Context& context, diffs::Summaries of, const diffs::Variances& variances);

  [[nodiscard]] std::vector<Index> labels(const Solution& solution) const;
  [[nodiscard]] double mean_squared_error(const Solution& solution) const;

  diffs::Summaries summaries;
  Dense estimates;  ///< of the varying coefficients
};

/// Of domains in this order, the last fifth are for testing, and the tenth before them for validation.
struct Problem {
  Problem(const Context& on, const Domains& domains, std::span<const Index> order,
          const diffs::Variances& known);

  [[nodiscard]] Index global() const { return std::ssize(training.terms().global); }
  [[nodiscard]] Index varying() const { return std::ssize(training.terms().varying); }
  /// Each training domain's own GLS estimate.
  [[nodiscard]] Dense estimates() const;
  /// The modified BIC that the paper takes from CD Fusion, on the validation domains.
  [[nodiscard]] double bic(const Solution& solution) const;

  const Context& context;
  diffs::Variances variances;
  diffs::Summaries training;
  Scored validation, test;
  double significance = 0.001;
  Index most_subgroups = 0;  ///< that k-means tries; 0 for no limit
  Index true_subgroups = 0;  ///< 0 if unknown
  std::uint64_t seed = 0;
};

/// A domain's Gram matrix of [X Z y].
Dense gram_of(const diffs::Summaries& summaries, Index domain);
double squared_error(const diffs::Summaries& summaries, Index domain, const Eigen::RowVectorXd& coefficients);

}  // namespace hetra::experiments
