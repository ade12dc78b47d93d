#include "learnware/reuse/logistic_process.hpp"

#include <algorithm>
#include <numeric>

#include "learnware/columns.hpp"
#include "learnware/reuse/softmax_mode.hpp"
#include "numerics/large_algebra.hpp"

namespace hetra::learnware {
namespace {

/// The rows of the evidence. Where there are too many, the frequent classes are thinned, since a rare class's
/// rows hold most of what is known. Each class's log odds are then off by the logarithm of the share that it
/// keeps (Prentice and Pyke, 1979).
struct ThinnedRows {
  ThinnedRows(std::span<const Index> all_labels, Index classes) : shifts(Eigen::RowVectorXd::Zero(classes)) {
    std::vector<std::vector<Index>> members(classes);
    for (Index i = 0; i < std::ssize(all_labels); ++i) members[all_labels[i]].push_back(i);
    const auto kept_with = [&](Index most) {
      return std::accumulate(members.begin(), members.end(), Index{0}, [&](Index sum, const auto& own) {
        return sum + std::min(most, std::ssize(own));
      });
    };
    Index most = kEvidenceRows;
    while (most > 1 && kept_with(most) > kEvidenceRows) --most;
    for (Index c = 0; c < classes; ++c) {
      const Index size = std::ssize(members[c]);
      if (size > 0) {
        for (const Index k : spaced_rows(size, most)) rows.push_back(members[c][k]);
      }
      if (size > most) shifts[c] = std::log(static_cast<double>(most) / static_cast<double>(size));
    }
    std::ranges::sort(rows);
    for (const Index i : rows) labels.push_back(all_labels[i]);
  }

  std::vector<Index> rows, labels;
  Eigen::RowVectorXd shifts;
};

class SoftmaxPosterior {
 public:
  SoftmaxPosterior(const Job& job, const VarianceGrid& grid, std::span<const Baseline> baselines,
                   const ThinnedRows& evidence)
      : job_(job), grid_(grid), baselines_(baselines), evidence_(evidence), live_(baselines.size()) {
    // Each baseline needs its own mode, so those that are far behind at any size of correction are dropped.
    std::iota(live_.begin(), live_.end(), 0);
    std::vector<double> best(live_.size(), -HUGE_VAL);
    for (const int step : {0, 1, 2, 3}) {
      for (const Trial& trial : trials(grid.all_at(step)))
        best[trial.baseline] = std::max(best[trial.baseline], trial.log_posterior);
    }
    std::erase_if(live_,
                  [&](Index c) { return best[c] < std::ranges::max(best) - VarianceGrid::kWindow / 2; });
  }

  double log_posterior(const Steps& steps) { return likeliest(steps).log_posterior; }

  /// The average over these settings, if the evidence took all rows. Without row i, the weights of the
  /// settings are those of the other rows' evidence, so a held-out score owes nothing to its own row.
  ProcessFit averaged(std::span<const Steps> settings) {
    const Index rows = std::ssize(evidence_.rows);
    std::vector<double> shares;
    std::vector<Dense> held_out;
    for (const Steps& steps : settings) {
      const auto covariance = Covariance::of_kernel(job_, grid_.kernel(steps));
      for (const Trial& trial : trials(steps)) {
        job_.pulse();
        shares.push_back(trial.log_posterior);
        held_out.push_back(held_out_scores(*covariance, trial.mode, evidence_.labels, true));
      }
    }
    Dense held_out_shares(rows, std::ssize(shares));
    for (Index g = 0; g < std::ssize(shares); ++g)
      held_out_shares.col(g) = shares[g] - log_likelihoods(held_out[g], evidence_.labels).array();
    held_out_shares = softmax(std::move(held_out_shares));
    normalise_logarithms(shares);

    ProcessFit fit{{}, std::vector<double>(baselines_.size()), 0 * held_out[0]};
    Index g = 0;
    for (const Steps& steps : settings) {
      for (const Trial& trial : trials(steps)) {
        fit.shares[trial.baseline] += shares[g];
        grid_.add_duals(steps, shares[g] * trial.mode.duals, fit.coefficients);
        fit.held_out += held_out_shares.col(g).asDiagonal() * held_out[g];
        ++g;
      }
    }
    fit.coefficients = grid_.coefficients(std::move(fit.coefficients));
    return fit;
  }

  ProcessFit on_all_rows(const Steps& steps, std::span<const Index> labels) {
    const Index chosen = likeliest(steps).baseline;
    const Dense design = grid_.design(steps);
    const auto covariance = Covariance::of_design(job_, design);
    const SoftmaxMode mode = softmax_mode(job_, *covariance, baselines_[chosen].scores, labels);
    ProcessFit fit{
        grid_.coefficients(steps, large_product(job_, strided(design.transpose()), view_of(mode.duals))),
        std::vector<double>(baselines_.size()), held_out_scores(*covariance, mode, labels, false)};
    fit.shares[chosen] = 1;
    return fit;
  }

 private:
  struct Trial {
    Index baseline = 0;
    double log_posterior = 0;
    SoftmaxMode mode;
  };

  const std::vector<Trial>& trials(const Steps& steps) {
    std::vector<Trial>& found = trials_[steps];
    if (!found.empty()) return found;
    const auto covariance = Covariance::of_kernel(job_, grid_.kernel(steps));
    for (const Index c : live_) {
      SoftmaxMode mode = softmax_mode(
          job_, *covariance, baselines_[c].scores(evidence_.rows, Eigen::all).rowwise() + evidence_.shifts,
          evidence_.labels);
      found.push_back(
          {c, log_evidence(*covariance, mode) + grid_.log_prior(steps, baselines_[c]), std::move(mode)});
    }
    return found;
  }

  const Trial& likeliest(const Steps& steps) {
    return *std::ranges::max_element(trials(steps), {}, &Trial::log_posterior);
  }

  const Job& job_;
  const VarianceGrid& grid_;
  std::span<const Baseline> baselines_;
  const ThinnedRows& evidence_;
  std::vector<Index> live_;
  std::map<Steps, std::vector<Trial>> trials_;
};

}  // namespace

ProcessFit fit_logistic_process(const Job& job, std::span<const KernelPart> parts,
                                std::span<const Baseline> baselines, std::span<const Index> labels,
                                double bonus_for_none) {
  const Index classes = baselines[0].scores.cols();
  const ThinnedRows evidence(labels, classes);
  VarianceGrid grid(job, parts, evidence.rows, bonus_for_none);
  SoftmaxPosterior posterior(job, grid, baselines, evidence);
  // About a fifth of a second of conjugate gradients.
  const double most = std::clamp(
      8e6 / size_product(evidence.rows.size(), evidence.rows.size(), classes, classes - 1), 32.0, 400.0);
  const auto settings = grid.likely_settings(
      [&](const Steps& steps) { return posterior.log_posterior(steps); }, static_cast<std::size_t>(most));
  return evidence.rows.size() == labels.size() ? posterior.averaged(settings)
                                               : posterior.on_all_rows(settings[0], labels);
}

}  // namespace hetra::learnware
