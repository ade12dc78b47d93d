#include "subgroups/mixture/mixture_inference.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/staging.hpp"
#include "mixed/model/covariance_forms.hpp"

namespace hetra::diffs {
namespace {

constexpr int kMostNewtonSteps = 50;
constexpr int kMostHalvings = 8;
// Twice the gain that is left. The estimates are then within a tenth of a standard error of the maximum, and
// the last step, which is taken unchecked, removes most of that.
constexpr double kNewtonTolerance = 0.01;
// A rival is given up once it is behind by this many times the sum of that and 1.
constexpr double kHope = 3;

/// In the data's units, in the order of `backend::MixtureInformation`: beta, a multiplier of the variance
/// along each direction, and each component's centre and log share.
using Coordinates = Eigen::VectorXd;

struct Derivatives {
  double log_likelihood = 0;
  Eigen::VectorXd score;
  Dense information, products;
  Dense deviances;  ///< as `DomainLikelihood` gives them
};

/// Rows v with sum v v' = the covariance. They are the axes of the narrower forms. For an unstructured one
/// they are also axes of the centres' scatter, since it is along those that variance can be traded against
/// the centres.
Dense variance_directions(const Mixture& mixture) {
  if (mixture.form != Covariance::Unstructured && mixture.form != Covariance::Given)
    return mixture.covariance.diagonal().cwiseSqrt().asDiagonal();
  // Effects that are not correlated stay so.
  const Dense between = (mixture.covariance.array() != 0).select(scatter(mixture.centres, mixture.shares), 0);
  const Dense axes = spectrum(sandwich(matrix_power(mixture.covariance, -0.5), between)).vectors;
  return product(axes.transpose(), matrix_power(mixture.covariance, 0.5));
}

class MixtureMaximum {
 public:
  MixtureMaximum(const ReducedDomains& domains, const MixturePoint& found, DomainLikelihood* laplace)
      : domains_(domains),
        laplace_(laplace),
        basis_(found.basis),
        modes_(found.modes),
        p_(domains.global()),
        q_(domains.varying()),
        count_(modes_.mixture.size()),
        noise_(found.noise),
        directions_(std::sqrt(noise_) *
                    product(variance_directions(modes_.mixture), found.basis.transpose())),
        at_(p_ + q_ + count_ * (q_ + 1)) {
    const Dense centres = std::sqrt(noise_) * product(modes_.mixture.centres, found.basis.transpose());
    at_.head(p_) = found.global;
    at_.segment(p_, q_).setOnes();
    for (Index s = 0; s < count_; ++s) {
      at_.segment(centre(s), q_) = centres.row(s);
      at_[centre(s) + q_] = std::log(modes_.mixture.shares[s]);
    }
    here_ = derivatives(at_);
  }

  Convergence maximise(double bar) {
    if (!std::isfinite(here_.log_likelihood)) return {false, "the mixture's likelihood cannot be evaluated"};
    for (int round = 0; round < kMostNewtonSteps; ++round) {
      domains_.job().pulse();
      const Dense root = inverse_root();
      const Dense whitened = product(root.transpose(), here_.score);
      const Coordinates step = product(root, whitened).col(0);
      if (here_.log_likelihood + kHope * (1 + whitened.squaredNorm()) < bar) return {};
      if (whitened.squaredNorm() < kNewtonTolerance) {
        at_ = moved(step);
        return {};
      }
      // Where no part of the step gains, the rest of the slope leads past a variance of zero.
      if (!take(step)) return {};
    }
    return {false, "Newton's method stopped at its limit: the data hardly determine the subgroups' centres"};
  }

  [[nodiscard]] MixtureEstimates estimates(double degrees_of_freedom, Convergence convergence) const {
    MixtureEstimates found{{}, std::move(convergence), modes_.mixture, to_matrix(here_.deviances / -2)};
    Mixture& mixture = found.mixture;
    mixture.log_likelihood = here_.log_likelihood;
    if (!std::isfinite(here_.log_likelihood)) return found;
    found.regression = regression(degrees_of_freedom);
    mixture.has_converged = found.convergence.converged;
    mixture.covariance = in_basis(basis_, ratio_at(at_));
    const Dense components = at_.tail(count_ * (q_ + 1)).reshaped<Eigen::RowMajor>(count_, q_ + 1);
    mixture.centres =
        solve_general(basis_, components.leftCols(q_).transpose()).transpose() / std::sqrt(noise_);
    mixture.shares = components.col(q_).array().exp();
    for (Index i = 0; i < found.probabilities.rows(); ++i) {
      as_dense(found.probabilities).row(i) += components.col(q_);
      normalise_logarithms(found.probabilities.row(i));
    }
    return found;
  }

 private:
  [[nodiscard]] Dense ratio_at(const Coordinates& at) const {
    return sandwich(directions_.transpose(), (at.segment(p_, q_) / noise_).asDiagonal());
  }

  [[nodiscard]] Regression regression(double degrees_of_freedom) const {
    const Dense root = inverse_root();
    // The scores at the estimates are smaller than those at the truth.
    const double inflation = static_cast<double>(domains_.size()) / degrees_of_freedom;
    const Spectrum excess = spectrum(inflation * sandwich(root.transpose(), here_.products));
    const Dense factor = product(root, excess.vectors) * excess.values.cwiseMax(1).cwiseSqrt().asDiagonal();
    Regression result{{}, Matrix(modes_.count, p_ + q_), {}};
    for (Index subgroup = 0; subgroup < modes_.count; ++subgroup) {
      const auto [values, slopes] = coefficients_of(subgroup);
      as_dense(result.coefficients).row(subgroup) = values;
      const Dense carried = product(slopes, factor);
      result.covariances.push_back(to_matrix(product(carried, carried.transpose())));
    }
    return result;
  }

  [[nodiscard]] Index centre(Index component) const { return p_ + q_ + component * (q_ + 1); }

  /// Beta and the mean of the subgroup's components, with their derivatives by the parameters.
  [[nodiscard]] std::pair<Eigen::VectorXd, Dense> coefficients_of(Index subgroup) const {
    Eigen::VectorXd shares = Eigen::VectorXd::Zero(count_);
    for (Index s = 0; s < count_; ++s) {
      if (modes_.subgroup_of[s] == subgroup) shares[s] = std::exp(at_[centre(s) + q_]);
    }
    shares /= shares.sum();
    Eigen::VectorXd values = Eigen::VectorXd::Zero(p_ + q_);
    Dense slopes = Dense::Zero(p_ + q_, at_.size());
    values.head(p_) = at_.head(p_);
    slopes.topLeftCorner(p_, p_).setIdentity();
    for (Index s = 0; s < count_; ++s) values.tail(q_) += shares[s] * at_.segment(centre(s), q_);
    for (Index s = 0; s < count_; ++s) {
      slopes.block(p_, centre(s), q_, q_).diagonal().setConstant(shares[s]);
      slopes.col(centre(s) + q_).tail(q_) = shares[s] * (at_.segment(centre(s), q_) - values.tail(q_));
    }
    return {values, slopes};
  }

  /// A variance or a share changes by at most a factor of about three, which keeps it positive.
  [[nodiscard]] Coordinates moved(const Coordinates& step) const {
    Coordinates next = at_ + step;
    for (Index k = p_; k < p_ + q_; ++k) next[k] = std::clamp(next[k], at_[k] / 3, at_[k] * 3);
    double total = 0;
    for (Index s = 0; s < count_; ++s) {
      const Index share = centre(s) + q_;
      total += std::exp(next[share] = std::clamp(next[share], at_[share] - 1, at_[share] + 1));
    }
    for (Index s = 0; s < count_; ++s) next[centre(s) + q_] -= std::log(total);
    return next;
  }

  bool take(Coordinates step) {
    for (int halving = 0; halving < kMostHalvings; ++halving, step /= 2) {
      Coordinates next = moved(step);
      Derivatives there = derivatives(next);
      if (!(there.log_likelihood > here_.log_likelihood + kNewtonTolerance / 10)) continue;
      at_ = std::move(next);
      here_ = std::move(there);
      return true;
    }
    return false;
  }

  /// A column for each parameter that is free. Given variances are not, nor those that have gone to zero; an
  /// isotropic covariance has one.
  [[nodiscard]] Dense free_directions() const {
    const Covariance form = modes_.mixture.form;
    Dense free = Dense::Identity(at_.size(), at_.size());
    if (is_isotropic(form)) {
      free.block(p_, p_, q_, q_).setZero();
      free.col(p_).segment(p_, q_).setOnes();
    }
    const Dense curvature = sandwich(free.transpose(), here_.products);
    for (Index k = p_; k < p_ + q_; ++k) {
      // The variance is under a tenth of its standard error, and falling.
      const bool is_zero = at_[k] * at_[k] * curvature(k, k) < 0.01 && free.col(k).dot(here_.score) <= 0;
      if (form == Covariance::Given || is_zero) free.col(k).setZero();
    }
    return free;
  }

  /// R with R R' = J^-1 among the free parameters. Away from the maximum, a negative curvature counts as
  /// positive.
  [[nodiscard]] Dense inverse_root() const {
    Dense free = free_directions();
    const Eigen::VectorXd sizes = sandwich(free.transpose(), here_.information).diagonal().cwiseAbs();
    for (Index k = 0; k < sizes.size(); ++k) free.col(k) *= sizes[k] > 0 ? 1 / std::sqrt(sizes[k]) : 0;
    Spectrum curvature = spectrum(sandwich(free.transpose(), here_.information));
    for (double& value : curvature.values)
      value = std::abs(value) > backend::kRankTolerance ? 1 / std::sqrt(std::abs(value)) : 0;
    return product(free, curvature.vectors) * curvature.values.asDiagonal();
  }

  /// The task's sums, which are none if the likelihood cannot be evaluated, and the task without its
  /// pointers.
  [[nodiscard]] std::pair<Matrix, backend::MixtureInformation> sum_task(const Coordinates& at) const {
    backend::Backend& backend = laplace_ != nullptr ? laplace_->backend() : domains_.backend();
    const auto weights = residual_weights(at.head(p_), q_);
    const Dense ratio = ratio_at(at);
    const Input<> variances(backend, std::span(at.data() + p_, laplace_ != nullptr ? q_ : 0));
    const Input<> residual(backend, weights);
    const Input<> staged_ratio(backend, view_of(ratio));
    const Input<> directions(backend, view_of(directions_));
    const Input<> components(backend, std::span(at.data(), at.size()).subspan(centre(0)));
    const backend::MixtureInformation task{{static_cast<int>(p_), static_cast<int>(q_), residual.data()},
                                           staged_ratio.data(),
                                           directions.data(),
                                           static_cast<int>(count_),
                                           components.data(),
                                           {modes_.mixture.tail_df},
                                           1 / noise_,
                                           laplace_ != nullptr ? variances.data() : nullptr};
    Matrix total(1, task.shape().outputs);
    Matrix part = total;
    const auto add = [&](backend::Rows<const double> grams, Index /*first*/) {
      const Output<> out(backend, part);
      backend.sum_domains(task, grams, {nullptr, std::array{Index{0}, grams.count}}, out.data());
      out.fetch();
      as_dense(total) += as_dense(part);
    };
    if (laplace_ == nullptr) {
      domains_.set().in_parts(domains_.job(), backend, add);
    } else {
      const auto records = laplace_->records(
          at.head(p_), at.tail(count_ * (q_ + 1)).reshaped<Eigen::RowMajor>(count_, q_ + 1).leftCols(q_),
          directions_.transpose() * at.segment(p_, q_).cwiseSqrt().asDiagonal());
      if (!records) return {{}, task};
      if (records->count > 0) add(*records, 0);
    }
    domains_.ranks().sum(total);
    return {std::move(total), task};
  }

  [[nodiscard]] Derivatives derivatives(const Coordinates& at) const {
    const auto [sums, task] = sum_task(at);
    if (sums.rows() == 0) return {-HUGE_VAL};
    const int size = task.parameters();
    const int own_size = task.own_parameters();
    const double* next = sums.data() + 1;
    Derivatives found{
        sums(0, 0), Eigen::Map<const Eigen::VectorXd>(next, size), {}, unpack_symmetric(next + size, size)};
    found.information = found.products;
    next += size + backend::triangle(size);
    // The shares count as free rates whose sum is penalised by the number of domains, which has the same
    // maximum.
    double counted = 0;
    for (int s = 0; s < count_; ++s) counted += found.score[centre(s) + q_];
    for (int s = 0; s < count_; ++s, next += backend::triangle(own_size)) {
      const Dense own = unpack_symmetric(next, own_size);
      for (int i = 0; i < own_size; ++i) {
        for (int j = 0; j < own_size; ++j) found.information(task.place(s, i), task.place(s, j)) += own(i, j);
      }
      const Index share = centre(s) + q_;
      found.score[share] -= counted * std::exp(at[share]);
      found.information(share, share) += counted * std::exp(at[share]);
    }
    const auto weights = residual_weights(at.head(p_), q_);
    found.log_likelihood -=
        (laplace_ != nullptr ? laplace_->constant()
                             : sandwich(as_vector(weights).transpose(), domains_.within())(0, 0) / noise_) /
        2;
    if (laplace_ != nullptr) found.deviances = laplace_->deviances();
    found.information.topLeftCorner(p_, p_) += domains_.within().topLeftCorner(p_, p_) / noise_;
    return found;
  }

  const ReducedDomains& domains_;
  DomainLikelihood* laplace_;
  const Dense& basis_;
  const MergedModes& modes_;
  Index p_, q_, count_;
  double noise_;
  Dense directions_;
  Coordinates at_;
  Derivatives here_;
};

}  // namespace

MixtureEstimates estimate_mixture(const ReducedDomains& weighed, const MixturePoint& start,
                                  double degrees_of_freedom, DomainLikelihood* laplace, double bar) {
  MixtureMaximum maximum(weighed, start, laplace);
  Convergence convergence = maximum.maximise(bar);
  return maximum.estimates(degrees_of_freedom, std::move(convergence));
}

void allow_for_plain_model(Regression& regression, const Regression& plain, Index global_terms) {
  const Dense shift =
      global_coefficients(plain, global_terms) - global_coefficients(regression, global_terms);
  for (Matrix& own : regression.covariances) {
    auto covariance = as_dense(own);
    const Dense global = covariance.topLeftCorner(global_terms, global_terms);
    const Dense carried = product(covariance.leftCols(global_terms),
                                  product(invert_independent(global, global.diagonal()).inverse, shift));
    covariance += product(carried, carried.transpose()) / 4;
  }
}

Dense soft_ratio(const ReducedDomains& sample, const ReducedDomains& all, const Regression& regression,
                 std::span<const double> shares, const VarianceComponents& start, bool is_restricted) {
  const Dense basis = standard_basis(all, start.form);
  const Dense pattern = pattern_of(domain_term(all), start.form);
  Mixture mixture = as_mixture(regression, shares, start, basis);
  const auto rescale = [&](const ReducedDomains& domains, int steps, bool leaves_zero) {
    MixtureLikelihood likelihood(domains, basis, global_coefficients(regression, all.global()), start.noise);
    const auto count = static_cast<double>(domains.size());
    // Zero is a fixed point of the steps, so they start a little away from it.
    if (leaves_zero)
      mixture.covariance.diagonal().array() +=
          0.05 * count / likelihood.sums(mixture, true).information.diagonal().maxCoeff();
    // As REML would, this allows for the estimated centres.
    const double spare =
        1 - static_cast<double>(is_restricted ? shares.size() : 0) / static_cast<double>(all.size() + 1);
    double reached = HUGE_VAL;
    for (int step = 0; step < steps; ++step) {
      const MixtureSums sums = likelihood.sums(mixture, true);
      if (std::abs(sums.log_likelihood - std::exchange(reached, sums.log_likelihood)) < 1e-3 + 2e-6 * count)
        break;
      mixture.covariance =
          rescale_covariance(start.form, mixture.covariance, sums.spread().cwiseProduct(pattern),
                             spare * sums.information.cwiseProduct(pattern))
              .cwiseProduct(pattern);
    }
  };
  // The steps are slow only towards a variance of zero, which the sample has then come near.
  rescale(sample, 100, true);
  if (sample.size() < all.size()) rescale(all, 10, false);
  return sandwich(basis, mixture.covariance);
}

}  // namespace hetra::diffs
