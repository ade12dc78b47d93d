// CD Fusion and MeTaG. Both penalise the difference of every pair of domains, and both are solved by ADMM.
#include <Eigen/Cholesky>
#include <cmath>
#include <limits>
#include <map>

#include "diffs/methods.hpp"

namespace hetra::experiments {
namespace {

using Eigen::RowVectorXd;

Dense inverse_of(const Dense& definite) {
  return definite.llt().solve(Dense::Identity(definite.rows(), definite.cols()));
}

/// Minimises sum_i (t_i' A_i t_i / 2 - b_i' t_i) + the penalty of each delta_ij, subject to t_i - t_j =
/// delta_ij. The pairs' matrix is (M I - 11') x I, so by Woodbury's identity a step solves nothing larger
/// than one domain.
class Fusion {
 public:
  Fusion(const std::vector<Dense>& curvatures, double rho, Dense start)
      : rho_(rho), values_(std::move(start)) {
    const Index count = values_.rows();
    const Dense identity = Dense::Identity(values_.cols(), values_.cols());
    // I / rho - sum D_i^-1 is written so that nothing cancels.
    Dense coupling = 0 * identity;
    for (const Dense& curvature : curvatures) {
      inverses_.push_back(inverse_of(curvature + rho * static_cast<double>(count) * identity));
      coupling += inverses_.back().lazyProduct(curvature) / (rho * static_cast<double>(count));
    }
    coupling_inverse_ = inverse_of(coupling);
    duals_ = Dense::Zero(count * (count - 1) / 2, values_.cols());
    is_fused_.resize(duals_.rows());
  }

  /// Updates each delta and its dual. `shrink` gives the factor for a difference of a given length. Returns
  /// the squared norm of the constraints' residuals.
  template <class Shrink>
  double update_pairs(const Shrink& shrink) {
    pulls_ = Dense::Zero(values_.rows(), values_.cols());
    RowVectorXd target(values_.cols());
    double residual = 0;
    for (Index i = 0, pair = 0; i < values_.rows(); ++i) {
      for (Index j = i + 1; j < values_.rows(); ++j, ++pair) {
        target = values_.row(i) - values_.row(j) + duals_.row(pair);
        const double factor = shrink(target.norm());
        is_fused_[pair] = factor == 0;
        residual += ((1 - factor) * target - duals_.row(pair)).squaredNorm();
        duals_.row(pair) = (1 - factor) * target;
        pulls_.row(i) += (2 * factor - 1) * target;
        pulls_.row(j) -= (2 * factor - 1) * target;
      }
    }
    return residual;
  }

  /// Returns the squared length of the move.
  double update_values(const Dense& slopes) {
    Dense next = slopes + rho_ * pulls_;
    for (Index i = 0; i < next.rows(); ++i) next.row(i) = next.row(i) * inverses_[i];
    const RowVectorXd common = next.colwise().sum() * coupling_inverse_;
    for (Index i = 0; i < next.rows(); ++i) next.row(i) += common * inverses_[i];
    values_.swap(next);
    return (values_ - next).squaredNorm();
  }

  [[nodiscard]] const Dense& values() const { return values_; }

  /// Each domain takes the label of the first that it is fused with.
  [[nodiscard]] std::vector<Index> labels() const {
    std::vector<Index> found(values_.rows(), -1);
    for (Index i = 0, pair = 0; i < values_.rows(); ++i) {
      if (found[i] < 0) found[i] = i;
      for (Index j = i + 1; j < values_.rows(); ++j, ++pair) {
        if (is_fused_[pair] && found[j] < 0) found[j] = found[i];
      }
    }
    return found;
  }

 private:
  double rho_;
  Dense values_, duals_, pulls_, coupling_inverse_;
  std::vector<Dense> inverses_;
  std::vector<bool> is_fused_;
};

/// Domains with equal keys form a subgroup, whose coefficients are their mean.
Solution grouped(const Dense& coefficients, std::span<const Index> keys) {
  std::map<Index, Index> numbers;
  Solution solution;
  for (const Index key : keys)
    solution.labels.push_back(numbers.try_emplace(key, std::ssize(numbers)).first->second);
  solution.coefficients = Dense::Zero(std::ssize(numbers), coefficients.cols());
  std::vector<double> sizes(numbers.size());
  for (Index i = 0; i < coefficients.rows(); ++i) {
    auto mean = solution.coefficients.row(solution.labels[i]);
    mean += (coefficients.row(i) - mean) / ++sizes[solution.labels[i]];
  }
  return solution;
}

template <class Fit, class Score>
Solution best_over(std::initializer_list<double> penalties, const Fit& fit, const Score& score) {
  Solution best;
  double least = std::numeric_limits<double>::infinity();
  for (const double penalty : penalties) {
    Solution next = fit(penalty);
    const double value = score(next);
    if (value < least) best = std::move(next);
    least = std::min(least, value);
  }
  return best;
}

/// [X Z]' W [X Z], with W the inverse covariance of the domain's responses.
Dense weighted_gram(const Problem& problem, Index domain) {
  const Index q = problem.varying();
  const Dense gram =
      gram_of(problem.training, domain).topLeftCorner(problem.global() + q, problem.global() + q);
  const Dense inner = problem.variances.noise * inverse_of(as_dense(problem.variances.effect_covariance)) +
                      gram.bottomRightCorner(q, q);
  return (gram - gram.rightCols(q) * inverse_of(inner) * gram.bottomRows(q)) / problem.variances.noise;
}

}  // namespace

// The loss is the GLS distance from each domain's own estimate over 2N, and the penalty is MCP.
Solution cd_fusion(const Problem& problem) {
  constexpr double kConcavity = 3.7;
  constexpr int kMostSteps = 150;
  const Index p = problem.global();
  const Index q = problem.varying();
  const Dense estimates = problem.estimates();
  const Index count = estimates.rows();
  std::vector<Dense> curvatures;
  std::vector<Dense> crosses;
  Dense of_global = Dense::Zero(p, p);
  Dense slopes(count, p + q);
  for (Index i = 0; i < count; ++i) {
    const Dense gram = weighted_gram(problem, i);
    curvatures.emplace_back(gram.bottomRightCorner(q, q));
    crosses.emplace_back(gram.bottomLeftCorner(q, p));
    of_global += gram.topLeftCorner(p, p);
    slopes.row(i) = estimates.row(i) * gram;
  }
  const Dense global_inverse = inverse_of(of_global);
  const Dense start = estimates.rightCols(q);
  const double usual_distance = std::sqrt(2 * (start.rowwise() - start.colwise().mean()).squaredNorm() /
                                          static_cast<double>(count - 1));

  // Pairs farther apart than `reach` times the usual distance are not penalised.
  const auto fit = [&](double reach) {
    const double lambda = reach * usual_distance / kConcavity;
    const auto shrink = [&](double length) {
      return length > kConcavity * lambda ? 1 : std::max(0.0, 1 - lambda / length) / (1 - 1 / kConcavity);
    };
    Fusion fusion(curvatures, static_cast<double>(problem.training.total_rows()), start);
    RowVectorXd beta(p);
    for (int step = 0; step < kMostSteps; ++step) {
      beta = slopes.leftCols(p).colwise().sum();
      for (Index i = 0; i < count; ++i) beta -= fusion.values().row(i) * crosses[i];
      beta = beta * global_inverse;
      if (fusion.update_pairs(shrink) < 1e-6) break;
      Dense own_slopes = slopes.rightCols(q);
      for (Index i = 0; i < count; ++i) own_slopes.row(i) -= beta * crosses[i].transpose();
      fusion.update_values(own_slopes);
    }
    Dense coefficients(count, p + q);
    coefficients << beta.replicate(count, 1), fusion.values();
    return grouped(coefficients, fusion.labels());
  };
  return best_over({0.2, 0.4, 0.6, 0.8, 1.0}, fit,
                   [&](const Solution& solution) { return problem.bic(solution); });
}

// Least squares with a group-lasso penalty on all coefficients, in two levels. The second fits the first's
// residuals at a penalty 1.2 times smaller.
Solution metag_at(const Problem& problem, double lambda, int levels, double relative_change) {
  constexpr int kMostSteps = 200;
  const Index width = problem.global() + problem.varying();
  const Index count = problem.training.domains();
  std::vector<Dense> curvatures;
  Dense slopes(count, width);
  double rho = 0;
  for (Index i = 0; i < count; ++i) {
    curvatures.emplace_back(gram_of(problem.training, i).topLeftCorner(width, width));
    slopes.row(i) = gram_of(problem.training, i).row(width).head(width);
    rho += 2 * curvatures[i].trace() / static_cast<double>(width * count * count);
  }
  const Dense estimates = problem.estimates();
  const double tolerance = relative_change * estimates.squaredNorm();

  Dense total = Dense::Zero(count, width);
  std::vector<Index> keys(count);
  for (int level = 0; level < levels; ++level, lambda /= 1.2) {
    Dense residual_slopes = slopes;
    for (Index i = 0; i < count; ++i) residual_slopes.row(i) -= total.row(i) * curvatures[i];
    Fusion fusion(curvatures, rho, estimates - total);
    for (int step = 0; step < kMostSteps; ++step) {
      const double residual =
          fusion.update_pairs([&](double length) { return std::max(0.0, 1 - lambda / (rho * length)); });
      if (fusion.update_values(residual_slopes) + residual / static_cast<double>(count) < tolerance) break;
    }
    total += fusion.values();
    const auto labels = fusion.labels();
    for (Index i = 0; i < count; ++i) keys[i] = keys[i] * count + labels[i];
  }
  return grouped(total, keys);
}

Solution metag(const Problem& problem) {
  const Index count = problem.training.domains();
  // The authors' values, from 10 up, are for 35 domains of 100 rows. What fuses grows with the rows, and
  // falls with the domains.
  const double unit =
      0.35 * static_cast<double>(problem.training.total_rows()) / static_cast<double>(count * count);
  return best_over(
      {2, 5, 10, 20, 50, 100, 1000}, [&](double lambda) { return metag_at(problem, unit * lambda, 2); },
      [&](const Solution& solution) { return problem.validation.mean_squared_error(solution); });
}

}  // namespace hetra::experiments
