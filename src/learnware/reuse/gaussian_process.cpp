#include "learnware/reuse/gaussian_process.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "learnware/columns.hpp"
#include "numerics/large_algebra.hpp"

namespace hetra::learnware {
namespace {

/// For each part, the step of its variance.
using Steps = std::vector<int>;

// Only so many rows enter the evidence, whose cost is cubic. All rows enter the coefficients.
constexpr Index kEvidenceRows = 300;
// The largest variance is then about 1e8 times the noise's, which Cholesky's method still resolves.
constexpr int kTopStep = 12;
constexpr double kStepRatio = 7;
// A smooth kernel stops sooner. Where many rows are alike, as rows of zeros are, the evidence would otherwise
// take the noise for nothing, and interpolate the other rows.
constexpr int kTopKernelStep = 2;
// Each step costs 1 of the prior's logarithm, so that small corrections are the likelier. A few rows cannot
// tell an outlier from a pattern, so the second step costs them 1 more, and each later one 2 more. A true
// change of unit gains 10 a step from ten rows. Past so many rows this caution fades, as does the bonus for
// none.
constexpr double kFewRows = 30;
// Settings whose posterior is this many logarithms below the best are left out: Occam's window.
constexpr double kWindow = 7;

class Posterior {
 public:
  Posterior(const Job& job, std::span<const KernelPart> parts, std::span<const Residuals> candidates,
            const ProcessPrior& prior)
      : job_(job),
        parts_(parts),
        candidates_(candidates),
        prior_(prior),
        rows_(spaced_rows(candidates[0].values.rows(), kEvidenceRows)) {
    for (const KernelPart& part : parts) {
      const Dense own = part.features(rows_, Eigen::all);
      kernels_.push_back(large_product(job, view_of(own), strided(own.transpose())));
      least_.push_back(part.least_step);
    }
    targets_.resize(size(), width() * std::ssize(candidates));
    for (Index c = 0; c < std::ssize(candidates); ++c)
      targets_.middleCols(c * width(), width()) = candidates[c].values(rows_, Eigen::all);
  }

  /// The settings that matter, the likeliest first. The grid is too large to visit, so it climbs along each
  /// axis in turn, and then spreads out from the best that it has seen.
  std::vector<Steps> likely_settings() {
    // About a fifth of a second of factorisations.
    const auto most = static_cast<std::size_t>(std::clamp(1.2e9 / std::pow(size(), 3), 100.0, 600.0));
    visit(least_);
    // Where there is little noise, no part pays unless the others are large too.
    for (const int step : {3, 6, 9, kTopStep}) {
      Steps together = least_;
      for (std::size_t k = 0; k < parts_.size(); ++k) {
        if (!parts_[k].is_smooth && parts_[k].first_variance > 0) together[k] = step;
      }
      visit(together);
    }
    for (Steps start; start != ranked().front();) {
      start = ranked().front();
      for (std::size_t k = 0; k < parts_.size(); ++k) climb(k);
    }
    for (std::set<Steps> spread; seen_.size() < most;) {
      const auto order = ranked();
      const auto next =
          std::ranges::find_if(order, [&](const Steps& steps) { return !spread.contains(steps); });
      if (next == order.end()) break;
      spread.insert(*next);
      visit_neighbours(*next);
    }
    auto order = ranked();
    order.resize(std::min(order.size(), most / 4));
    if (std::ranges::count(order, least_) == 0) order.push_back(least_);
    return order;
  }

  /// The average over these settings, if the evidence took all rows. Without row i, the weights of the
  /// settings are those of the other rows' evidence, so a held-out error owes nothing to its own row.
  [[nodiscard]] ProcessFit averaged(std::span<const Steps> settings) const {
    const Index count = std::ssize(settings) * std::ssize(candidates_);
    std::vector<double> shares;
    Matrix held_out_shares(size(), count);
    std::vector<Dense> duals;
    std::vector<Eigen::VectorXd> precisions;
    for (const Steps& steps : settings) {
      job_.pulse();
      const auto [inverse, log_determinant] =
          solve_with_determinant(covariance(steps), Dense::Identity(size(), size()));
      const Eigen::VectorXd& precision = precisions.emplace_back(inverse.diagonal());
      for (Index c = 0; c < std::ssize(candidates_); ++c) {
        const Dense& dual = duals.emplace_back(product(inverse, candidates_[c].values));
        const double squares = dual.cwiseProduct(candidates_[c].values).sum();
        for (Index i = 0; i < size(); ++i) {
          held_out_shares(i, std::ssize(shares)) =
              log_posterior(steps, c, size() - 1,
                            std::max(squares - dual.row(i).squaredNorm() / precision[i], 1e-12 * squares),
                            log_determinant + std::log(precision[i]));
        }
        shares.push_back(log_posterior(steps, c, size(), squares, log_determinant));
      }
    }
    normalise_logarithms(shares);
    for (Index i = 0; i < size(); ++i) normalise_logarithms(held_out_shares.row(i));

    ProcessFit fit{std::vector<Dense>(parts_.size(), Dense::Zero(size(), width())),
                   std::vector<double>(candidates_.size()), Dense::Zero(size(), width())};
    for (Index g = 0; g < count; ++g) {
      const Index setting = g / std::ssize(candidates_);
      fit.shares[g % candidates_.size()] += shares[g];
      for (std::size_t k = 0; k < parts_.size(); ++k)
        fit.coefficients[k] += shares[g] * variance(settings[setting], k) * duals[g];
      fit.held_out_errors +=
          as_dense(held_out_shares).col(g).cwiseQuotient(precisions[setting]).asDiagonal() * duals[g];
    }
    for (std::size_t k = 0; k < parts_.size(); ++k)
      fit.coefficients[k] = product(parts_[k].features.transpose(), fit.coefficients[k]);
    return fit;
  }

  /// One setting on all rows, as a ridge regression.
  [[nodiscard]] ProcessFit on_all_rows(const Steps& steps) const {
    const auto scores = log_posteriors(steps);
    const Index chosen = std::ranges::max_element(scores) - scores.begin();
    const Dense& targets = candidates_[chosen].values;
    const auto width_of = [&](std::size_t k) { return steps[k] == 0 ? 0 : parts_[k].features.cols(); };
    Dense design(targets.rows(), 0);
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      design.conservativeResize(Eigen::NoChange, design.cols() + width_of(k));
      design.rightCols(width_of(k)) =
          std::sqrt(variance(steps, k)) * parts_[k].features.leftCols(width_of(k));
    }
    Dense inverse = large_gram(job_, view_of(design));
    inverse.diagonal().array() += 1;
    if (inverse.size() > 0 &&
        cholesky(job_, inverse.data(), inverse.rows(), backend::Leave::Inverse).hasNaN())
      throw DataError(
          "the correction from the labelled rows cannot be solved; check them for extreme values");
    const Dense hat = large_product(job_, view_of(design), view_of(inverse));
    const Dense solution = product(hat.transpose(), targets);
    const Eigen::ArrayXd leverage = design.cwiseProduct(hat).rowwise().sum();
    ProcessFit fit{
        {},
        std::vector<double>(candidates_.size()),
        (1 - leverage).max(1e-12).inverse().matrix().asDiagonal() * (targets - product(design, solution))};
    fit.shares[chosen] = 1;
    Index first = 0;
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      Dense& own = fit.coefficients.emplace_back(Dense::Zero(parts_[k].features.cols(), width()));
      own.topRows(width_of(k)) = std::sqrt(variance(steps, k)) * solution.middleRows(first, width_of(k));
      first += width_of(k);
    }
    return fit;
  }

 private:
  [[nodiscard]] Index size() const { return std::ssize(rows_); }
  [[nodiscard]] Index width() const { return candidates_[0].values.cols(); }

  [[nodiscard]] double variance(const Steps& steps, std::size_t k) const {
    return steps[k] == 0 ? 0 : parts_[k].first_variance * std::pow(kStepRatio, steps[k] - 1);
  }

  [[nodiscard]] Dense covariance(const Steps& steps) const {
    Dense sum = Dense::Identity(size(), size());
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      if (steps[k] > 0) sum += variance(steps, k) * kernels_[k];
    }
    return sum;
  }

  [[nodiscard]] double log_posterior(const Steps& steps, Index candidate, Index rows, double squares,
                                     double log_determinant) const {
    const double caution = std::min(1.0, kFewRows / static_cast<double>(size()));
    double log_prior = candidates_[candidate].log_prior +
                       (candidate == 0 && steps == least_ ? caution * prior_.bonus_for_none : 0);
    for (const int step : steps) log_prior -= step + caution * std::max(0, 2 * step - 3);
    return log_prior - prior_.outputs / 2 *
                           (static_cast<double>(rows) * std::log(std::max(squares + prior_.squares, 1e-300)) +
                            log_determinant);
  }

  /// For each candidate.
  [[nodiscard]] std::vector<double> log_posteriors(const Steps& steps) const {
    const auto [duals, log_determinant] = solve_with_determinant(covariance(steps), targets_);
    std::vector<double> scores(candidates_.size(), -HUGE_VAL);
    for (Index c = 0; c < std::ssize(scores) && duals.size() > 0; ++c) {
      const double squares = duals.cwiseProduct(targets_).middleCols(c * width(), width()).sum();
      scores[c] = log_posterior(steps, c, size(), squares, log_determinant);
    }
    return scores;
  }

  double visit(const Steps& steps) {
    for (std::size_t k = 0; k < steps.size(); ++k) {
      if (steps[k] < least_[k] || steps[k] > (parts_[k].first_variance == 0 ? 0
                                              : parts_[k].is_smooth         ? kTopKernelStep
                                                                            : kTopStep))
        return -HUGE_VAL;
    }
    if (!seen_.contains(steps)) {
      job_.pulse();
      seen_[steps] = std::ranges::max(log_posteriors(steps));
    }
    return seen_[steps];
  }

  /// A small variance may not pay where a large one does, so it goes on until the window is left behind.
  void climb(std::size_t k) {
    Steps steps = ranked().front();
    const int own = steps[k];
    const double start = seen_[steps];
    for (const int direction : {1, -1}) {
      steps[k] = own + direction;
      for (double best = start; visit(steps) > best - kWindow; steps[k] += direction)
        best = std::max(best, seen_[steps]);
    }
    // Less noise raises all variances at once.
    steps = ranked().front();
    for (int& step : steps) step += static_cast<int>(step > 0);
    visit(steps);
  }

  void visit_neighbours(Steps steps) {
    for (int& step : steps) {
      for (const int change : {1, -2}) {
        step += change;
        visit(steps);
      }
      ++step;
    }
  }

  /// Those within the window.
  [[nodiscard]] std::vector<Steps> ranked() const {
    std::vector<std::pair<double, const Steps*>> order;
    order.reserve(seen_.size());
    for (const auto& [steps, score] : seen_) order.emplace_back(score, &steps);
    std::ranges::stable_sort(order, std::greater(), &decltype(order)::value_type::first);
    std::vector<Steps> kept;
    for (const auto& [score, steps] : order) {
      if (kept.empty() || score > order[0].first - kWindow) kept.push_back(*steps);
    }
    return kept;
  }

  const Job& job_;
  std::span<const KernelPart> parts_;
  std::span<const Residuals> candidates_;
  ProcessPrior prior_;
  std::vector<Index> rows_;
  std::vector<Dense> kernels_;
  Dense targets_;  ///< the candidates side by side
  Steps least_;
  std::map<Steps, double> seen_;
};

}  // namespace

ProcessFit fit_process(const Job& job, std::span<const KernelPart> parts,
                       std::span<const Residuals> candidates, const ProcessPrior& prior) {
  Posterior posterior(job, parts, candidates, prior);
  const auto settings = posterior.likely_settings();
  return candidates[0].values.rows() <= kEvidenceRows ? posterior.averaged(settings)
                                                      : posterior.on_all_rows(settings[0]);
}

}  // namespace hetra::learnware
