#include "learnware/reuse/softmax_mode.hpp"

#include "learnware/reuse/variance_grid.hpp"
#include "numerics/large_algebra.hpp"

namespace hetra::learnware {
namespace {

using Eigen::VectorXd;

constexpr int kMostNewtonSteps = 50;
constexpr int kMostGradientSteps = 25;
// Newton's method ends when a step could gain no more than this.
constexpr double kLeastGain = 1e-8;
// Conjugate gradients end when the residual's square has fallen to this share.
constexpr double kResidualShare = 1e-2;
// A factorisation costs several steps of conjugate gradients, so it serves so many of Newton's.
constexpr int kStepsPerFactor = 4;
// K is often singular, and conjugate gradients would let the duals grow without bound where it does not see
// them. This share of its mean variance is added to its diagonal.
constexpr double kJitter = 1e-7;

/// With S = diag(sqrt(w)), it factorises B = I + S K S = L L'.
class KernelCovariance final : public Covariance {
 public:
  KernelCovariance(const Job& job, Dense kernel) : job_(job), kernel_(std::move(kernel)) {
    kernel_.diagonal().array() += kJitter * kernel_.diagonal().mean();
  }

  [[nodiscard]] Dense times(const Dense& right) const override {
    return large_product(job_, view_of(kernel_), view_of(right));
  }

  double factorise(const VectorXd& curvatures) override {
    roots_ = curvatures.cwiseSqrt();
    factor_ = roots_.asDiagonal() * kernel_ * roots_.asDiagonal();
    factor_.diagonal().array() += 1;
    const VectorXd diagonal = cholesky(job_, factor_.data(), factor_.rows(), backend::Leave::Factor);
    if (diagonal.hasNaN()) throw_unsolvable();
    return 2 * diagonal.array().log().sum();
  }

  /// (I + S S K)^-1 = I - S B^-1 S K
  [[nodiscard]] Dense solve(const Dense& right) const override {
    Eigen::MatrixXd inner = roots_.asDiagonal() * times(right);
    for (auto column : inner.colwise()) {
      factor_.triangularView<Eigen::Lower>().solveInPlace(column);
      factor_.transpose().triangularView<Eigen::Upper>().solveInPlace(column);
    }
    return right - roots_.asDiagonal() * inner;
  }

  [[nodiscard]] VectorXd posterior_variances() const override {
    Dense explained = roots_.asDiagonal() * kernel_;
    factor_.triangularView<Eigen::Lower>().solveInPlace(explained);
    return kernel_.diagonal() - explained.colwise().squaredNorm().transpose();
  }

 private:
  const Job& job_;
  Dense kernel_, factor_;
  VectorXd roots_;
};

/// With the jitter e, D = I + e diag(w) and V = diag(w) D^-1, it inverts H = I + X'V X.
class DesignCovariance final : public Covariance {
 public:
  DesignCovariance(const Job& job, const Dense& design)
      : job_(job), design_(design), jitter_(kJitter * design.rowwise().squaredNorm().mean()) {}

  [[nodiscard]] Dense times(const Dense& right) const override {
    return spread(gathered(right)) + jitter_ * right;
  }

  double factorise(const VectorXd& curvatures) override {
    shrinkage_ = (1 + jitter_ * curvatures.array()).inverse();
    curvatures_ = curvatures.cwiseProduct(shrinkage_);
    inverse_ = large_gram(job_, view_of(curvatures_.cwiseSqrt().asDiagonal() * design_));
    inverse_.diagonal().array() += 1;
    if (inverse_.size() == 0) return 0;
    const VectorXd diagonal = cholesky(job_, inverse_.data(), inverse_.rows(), backend::Leave::Inverse);
    if (diagonal.hasNaN()) throw_unsolvable();
    return 2 * diagonal.array().log().sum();
  }

  /// (D + diag(w) X X')^-1 = (I - V X H^-1 X') D^-1
  [[nodiscard]] Dense solve(const Dense& right) const override {
    const Dense shrunk = shrinkage_.asDiagonal() * right;
    return shrunk - curvatures_.asDiagonal() * spread(product(inverse_, gathered(shrunk)));
  }

  [[nodiscard]] VectorXd posterior_variances() const override {
    return spread(inverse_).cwiseProduct(design_).rowwise().sum();
  }

 private:
  [[nodiscard]] Dense gathered(const Dense& of_rows) const {
    return large_product(job_, view_of(of_rows.transpose()), view_of(design_)).transpose();
  }
  [[nodiscard]] Dense spread(const Dense& of_features) const {
    return large_product(job_, view_of(design_), view_of(of_features));
  }

  const Job& job_;
  const Dense& design_;
  double jitter_;
  Dense inverse_;
  VectorXd curvatures_, shrinkage_;
};

double dot(const Dense& first, const Dense& second) { return first.cwiseProduct(second).sum(); }

/// Y - P
Dense residuals_of(const Dense& probabilities, std::span<const Index> labels) {
  Dense residuals = -probabilities;
  for (Index i = 0; i < residuals.rows(); ++i) residuals(i, labels[i]) += 1;
  return residuals;
}

/// A column for each class, or their mean.
Dense curvatures_of(const Dense& probabilities, bool by_class) {
  const auto classes = static_cast<double>(probabilities.cols());
  Dense all = probabilities.array() * (1 - probabilities.array()) * classes / (classes - 1);
  return by_class && classes > 2 ? all : Dense(all.rowwise().mean());
}

/// A change of the duals, and K times it.
struct NewtonStep {
  Dense duals, scores;
};

/// Solves (I + W K) step = gradient, in the inner product <a, b> = tr(a'K b), in which that matrix and its
/// preconditioner are symmetric.
NewtonStep newton_step(const Covariance& covariance, const Dense& probabilities, Dense residual) {
  NewtonStep step{0 * residual, 0 * residual};
  NewtonStep direction = step;
  double first = 0;
  double last = 1;
  for (int k = 0; k < kMostGradientSteps; ++k) {
    const Dense solved = covariance.solve(residual);
    const Dense scores = covariance.times(solved);
    const double size = dot(residual, scores);
    if (k == 0) first = size;
    if (size <= std::max(kResidualShare * first, 1e-300)) break;
    direction = {solved + size / last * direction.duals, scores + size / last * direction.scores};
    const Dense weighted = probabilities.cwiseProduct(direction.scores);
    const Dense image = direction.duals + weighted - weighted.rowwise().sum().asDiagonal() * probabilities;
    const double length = size / dot(image, direction.scores);
    step.duals += length * direction.duals;
    step.scores += length * direction.scores;
    residual -= length * image;
    last = size;
  }
  return step;
}

}  // namespace

std::unique_ptr<Covariance> Covariance::of_kernel(const Job& job, Dense kernel) {
  return std::make_unique<KernelCovariance>(job, std::move(kernel));
}

std::unique_ptr<Covariance> Covariance::of_design(const Job& job, const Dense& design) {
  return std::make_unique<DesignCovariance>(job, design);
}

SoftmaxMode softmax_mode(const Job& job, Covariance& covariance, const Dense& baseline,
                         std::span<const Index> labels) {
  const auto objective = [&](const SoftmaxMode& at) {
    return log_likelihoods(at.scores, labels).sum() - dot(at.duals, at.scores - baseline) / 2;
  };
  SoftmaxMode mode{0 * baseline, baseline};
  mode.objective = objective(mode);
  for (int k = 0; k < kMostNewtonSteps; ++k) {
    job.pulse();
    const Dense probabilities = softmax(mode.scores);
    if (k % kStepsPerFactor == 0) covariance.factorise(curvatures_of(probabilities, false));
    const Dense gradient = residuals_of(probabilities, labels) - mode.duals;
    const NewtonStep step = newton_step(covariance, probabilities, gradient);
    const double gain = dot(gradient, step.scores);
    if (!(gain > kLeastGain)) break;
    // Armijo's rule
    for (int halvings = 0; halvings < 40; ++halvings) {
      const double length = std::ldexp(1, -halvings);
      SoftmaxMode next{mode.duals + length * step.duals, mode.scores + length * step.scores};
      next.objective = objective(next);
      if (next.objective < mode.objective + length * gain / 10) continue;
      mode = std::move(next);
      break;
    }
  }
  return mode;
}

double log_evidence(Covariance& covariance, const SoftmaxMode& mode) {
  const Dense curvatures = curvatures_of(softmax(mode.scores), true);
  VectorXd log_determinants(curvatures.cols());
  for (Index c = 0; c < curvatures.cols(); ++c) log_determinants[c] = covariance.factorise(curvatures.col(c));
  return mode.objective - static_cast<double>(mode.scores.cols() - 1) * log_determinants.mean() / 2;
}

Dense held_out_scores(Covariance& covariance, const SoftmaxMode& mode, std::span<const Index> labels,
                      bool by_class) {
  const Dense probabilities = softmax(mode.scores);
  const Dense curvatures = curvatures_of(probabilities, by_class);
  const Dense residuals = residuals_of(probabilities, labels);
  Dense held_out = mode.scores;
  Eigen::ArrayXd variances;
  for (Index c = 0; c < held_out.cols(); ++c) {
    if (c < curvatures.cols()) {
      covariance.factorise(curvatures.col(c));
      variances = covariance.posterior_variances().cwiseMax(0);
      variances /= (1 - curvatures.col(c).array() * variances).max(1e-12);
    }
    held_out.col(c).array() -= variances * residuals.col(c).array();
  }
  return held_out;
}

Dense softmax(Dense scores) {
  for (Index i = 0; i < scores.rows(); ++i) normalise_logarithms(std::span(&scores(i, 0), scores.cols()));
  return scores;
}

VectorXd log_likelihoods(const Dense& scores, std::span<const Index> labels) {
  VectorXd found(scores.rows());
  std::vector<double> row;
  for (Index i = 0; i < scores.rows(); ++i) {
    row.assign(scores.row(i).begin(), scores.row(i).end());
    found[i] = scores(i, labels[i]) - normalise_logarithms(row);
  }
  return found;
}

}  // namespace hetra::learnware
