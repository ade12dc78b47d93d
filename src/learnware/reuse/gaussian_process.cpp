#include "learnware/reuse/gaussian_process.hpp"

#include <algorithm>

#include "learnware/columns.hpp"
#include "numerics/large_algebra.hpp"

namespace hetra::learnware {
namespace {

class NormalPosterior {
 public:
  NormalPosterior(const Job& job, const VarianceGrid& grid, std::span<const Baseline> baselines,
                  const Eigen::VectorXd& values)
      : job_(job), grid_(grid), baselines_(baselines), values_(values) {
    residuals_.resize(values.size(), count());
    for (Index c = 0; c < count(); ++c) residuals_.col(c) = values - baselines[c].scores;
    of_evidence_ = residuals_(grid.rows(), Eigen::all);
  }

  /// For each baseline.
  [[nodiscard]] std::vector<double> log_posteriors(const Steps& steps) const {
    const auto [duals, log_determinant] = solve_with_determinant(covariance(steps), of_evidence_);
    std::vector<double> scores(count(), -HUGE_VAL);
    for (Index c = 0; c < count() && duals.size() > 0; ++c)
      scores[c] = log_posterior(steps, c, size(), duals.col(c).dot(of_evidence_.col(c)), log_determinant);
    return scores;
  }

  /// The average over these settings, if the evidence took all rows. Without row i, the weights of the
  /// settings are those of the other rows' evidence, so a held-out error owes nothing to its own row.
  [[nodiscard]] ProcessFit averaged(std::span<const Steps> settings) const {
    std::vector<double> shares;
    Matrix held_out_shares(size(), std::ssize(settings) * count());
    std::vector<Dense> duals;
    std::vector<Eigen::VectorXd> precisions;
    for (const Steps& steps : settings) {
      job_.pulse();
      const auto [inverse, log_determinant] =
          solve_with_determinant(covariance(steps), Dense::Identity(size(), size()));
      const Eigen::VectorXd& precision = precisions.emplace_back(inverse.diagonal());
      const Dense& dual = duals.emplace_back(product(inverse, residuals_));
      for (Index c = 0; c < count(); ++c) {
        const double squares = dual.col(c).dot(residuals_.col(c));
        for (Index i = 0; i < size(); ++i) {
          held_out_shares(i, std::ssize(shares)) =
              log_posterior(steps, c, size() - 1,
                            std::max(squares - dual(i, c) * dual(i, c) / precision[i], 1e-12 * squares),
                            log_determinant + std::log(precision[i]));
        }
        shares.push_back(log_posterior(steps, c, size(), squares, log_determinant));
      }
    }
    normalise_logarithms(shares);
    for (Index i = 0; i < size(); ++i) normalise_logarithms(held_out_shares.row(i));

    ProcessFit fit{{}, std::vector<double>(count()), values_};
    for (Index g = 0; g < std::ssize(shares); ++g) {
      const Index setting = g / count();
      const auto dual = duals[setting].col(g % count());
      fit.shares[g % count()] += shares[g];
      grid_.add_duals(settings[setting], shares[g] * dual, fit.coefficients);
      fit.held_out -= as_dense(held_out_shares).col(g).cwiseQuotient(precisions[setting]).cwiseProduct(dual);
    }
    fit.coefficients = grid_.coefficients(std::move(fit.coefficients));
    return fit;
  }

  /// One setting on all rows, as a ridge regression.
  [[nodiscard]] ProcessFit on_all_rows(const Steps& steps) const {
    const auto scores = log_posteriors(steps);
    const Index chosen = std::ranges::max_element(scores) - scores.begin();
    const Dense targets = residuals_.col(chosen);
    const Dense design = grid_.design(steps);
    Dense inverse = large_gram(job_, view_of(design));
    inverse.diagonal().array() += 1;
    if (inverse.size() > 0 &&
        cholesky(job_, inverse.data(), inverse.rows(), backend::Leave::Inverse).hasNaN())
      throw_unsolvable();
    const Dense hat = large_product(job_, view_of(design), view_of(inverse));
    const Dense solution = product(hat.transpose(), targets);
    const Eigen::ArrayXd leverage = design.cwiseProduct(hat).rowwise().sum();
    ProcessFit fit{
        grid_.coefficients(steps, solution), std::vector<double>(count()),
        values_ -
            (1 - leverage).max(1e-12).inverse().matrix().cwiseProduct(targets - product(design, solution))};
    fit.shares[chosen] = 1;
    return fit;
  }

 private:
  [[nodiscard]] Index size() const { return std::ssize(grid_.rows()); }
  [[nodiscard]] Index count() const { return std::ssize(baselines_); }

  [[nodiscard]] Dense covariance(const Steps& steps) const {
    Dense sum = grid_.kernel(steps);
    sum.diagonal().array() += 1;
    return sum;
  }

  [[nodiscard]] double log_posterior(const Steps& steps, Index baseline, Index rows, double squares,
                                     double log_determinant) const {
    return grid_.log_prior(steps, baselines_[baseline]) -
           (static_cast<double>(rows) * std::log(std::max(squares, 1e-300)) + log_determinant) / 2;
  }

  const Job& job_;
  const VarianceGrid& grid_;
  std::span<const Baseline> baselines_;
  const Eigen::VectorXd& values_;
  Dense residuals_;  ///< rows x baselines
  Dense of_evidence_;
};

}  // namespace

ProcessFit fit_gaussian_process(const Job& job, std::span<const KernelPart> parts,
                                std::span<const Baseline> baselines, const Eigen::VectorXd& values,
                                double bonus_for_none) {
  VarianceGrid grid(job, parts, spaced_rows(values.size(), kEvidenceRows), bonus_for_none);
  const NormalPosterior posterior(job, grid, baselines, values);
  // About a fifth of a second of factorisations.
  const double most = std::clamp(1.2e9 / std::pow(grid.rows().size(), 3), 100.0, 600.0);
  const auto settings = grid.likely_settings(
      [&](const Steps& steps) { return std::ranges::max(posterior.log_posteriors(steps)); },
      static_cast<std::size_t>(most));
  return values.size() <= kEvidenceRows ? posterior.averaged(settings) : posterior.on_all_rows(settings[0]);
}

}  // namespace hetra::learnware
