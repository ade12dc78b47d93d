#include "mixed/solver/estimation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "mixed/model/covariance_forms.hpp"
#include "mixed/solver/dense_blocks.hpp"
#include "numerics/quasi_newton.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

constexpr int kMostScalings = 12;
// Within about three standard errors of the optimum, L-BFGS is faster.
constexpr double kLargeGain = 10;
constexpr int kMostSteps = 500;
// At a curvature of 1 a gradient of this norm leaves 5e-5 of the deviance to gain.
constexpr double kFlatGradient = 1e-2;
// The likelihood of little data can have several optima, and another start costs little there.
constexpr Index kFewRows = 5000;
// The exact curvature costs a gradient for each variable. Past this many, that of the reweighted rows stands
// in.
constexpr Index kMostDifferenced = 60;

/// A free entry of a term's D.
struct Entry {
  Index term, row, column, variable;
};

std::vector<Entry> free_entries(const CovarianceShape& shape, Index terms) {
  std::vector<Entry> entries;
  Index variables = 0;
  for (Index i = 0; i < shape.basis.rows() && !shape.basis.isZero(0); ++i) {
    for (Index j = shape.form == Covariance::Unstructured ? 0 : i; j <= i; ++j) {
      if (shape.blocks[i] != shape.blocks[j]) continue;
      if (variables == 0 || !is_isotropic(shape.form)) ++variables;
      entries.push_back({0, i, j, variables - 1});
    }
  }
  for (Index t = 1; t < terms; ++t) entries.push_back({t, 0, 0, variables++});
  return entries;
}

/// For each coefficient, the most by which a unit of it moves a row's predictor.
VectorXd reach_of_coefficients(const MixedDesign& design) {
  VectorXd reach = VectorXd::Zero(design.fixed);
  const auto widen = [&](Index place, double value) {
    reach[place] = std::max(reach[place], std::abs(value));
  };
  for (Index i = 0; i < design.size(); ++i) {
    for (Index k = 0; k < std::ssize(design.dense_at); ++k) {
      if (design.dense_at[k] >= 0) widen(design.dense_at[k], design.rows(i, k));
    }
    for (const SparseBlock& block : design.blocks) {
      for (Index k = 0; k < block.columns.width && block.first[i] >= 0; ++k)
        widen(block.first[i] + k, design.value(block, i, k));
    }
  }
  return reach;
}

Convergence convergence_of_descent(const Minimum& minimum) {
  if (minimum.stop == Minimum::Stop::SmallGradient || minimum.gradient_norm < kFlatGradient)
    return {true, "the likelihood's gradient vanished"};
  return {false, fmt::format(
                     "the likelihood's gradient is still {:.2g}, so the estimates may not be the most likely",
                     minimum.gradient_norm)};
}

class Estimation {
 public:
  Estimation(const Job& job, MixedLikelihood& likelihood, const CovarianceShape& shape)
      : job_(job),
        likelihood_(likelihood),
        design_(likelihood.design()),
        shape_(shape),
        entries_(free_entries(shape, std::ssize(design_.random))),
        unknowns_(likelihood.is_gaussian() ? Unknowns::All : Unknowns::Random) {}

  /// From effects of `scale` times a typical row's sampling error.
  MixedEstimate from(double scale, int rescalings) {
    start(scale);
    Slopes slopes = likelihood_.slopes(origin_);
    for (int step = 0; step < rescalings && rescale(slopes); ++step) continue;
    choose_units(slopes);
    const auto function = [&](std::span<const double> x, std::span<double> gradient) {
      return value_at(x, gradient);
    };
    std::vector<double> x(units_.size() + root_.rows());
    Minimum minimum{x};
    // Rounding hides a gain below about 1e-14 of the deviance.
    if (!x.empty())
      minimum = minimise(function, x, std::max(2e-5, 3e-7 * std::sqrt(std::abs(deviance_))), kMostSteps);
    std::vector<double> gradient(x.size());
    // The likelihood must be left at the best point.
    if (!likelihood_.is_gaussian() || last_x_ != minimum.x || x.empty())
      minimum.value = value_at(minimum.x, gradient);
    if (!std::isfinite(minimum.value)) fail();
    MixedEstimate estimate{best_, minimum.value, likelihood_.noise(),
                           {},    infinite_,     convergence_of_descent(minimum)};
    estimate.covariance = likelihood_.is_gaussian()
                              ? Dense(estimate.noise * likelihood_.equations().covariance())
                              : laplace_covariance(minimum.x, gradient);
    return estimate;
  }

 private:
  [[noreturn]] static void fail() {
    throw DataError(
        "the likelihood cannot be evaluated: a term or an offset is too large, or the terms are too "
        "nearly dependent");
  }

  void start(double scale) {
    origin_ = {{scale * shape_.basis}, Effects::zero(design_)};
    double weights = 0;
    for (const backend::Expansion& row : likelihood_.rows().expansions()) weights += row.weight;
    origin_.factors.resize(
        design_.random.size(),
        Dense::Constant(1, 1, scale * std::sqrt(static_cast<double>(design_.size()) / weights)));
    deviance_ = likelihood_.find_modes(origin_, Unknowns::All, true);
    if (!std::isfinite(deviance_)) fail();
    if (likelihood_.is_gaussian()) return;
    // A finite estimate's last step is a tiny share of its error. An infinite one's moves its rows by
    // about 1.
    reach_ = reach_of_coefficients(design_);
    infinite_.clear();
    for (Index k = 0; k < design_.fixed; ++k) {
      if (std::abs(likelihood_.last_step()[k]) * reach_[k] > 0.1) infinite_.push_back(k);
    }
  }

  /// The root of the scores' spread over their information, for the spherical effects. That is MacKay's step,
  /// which goes only part of the way where a level's own rows say little, so it is lengthened there. Zero is
  /// a stationary point of a factor, so no direction is shrunk below a twentieth of its levels' sampling
  /// variance.
  [[nodiscard]] Dense rescaling(Index term, const Slopes& slopes) const {
    const Index width = design_.random[term].columns.width;
    Dense pattern = Dense::Zero(width, width);
    for (const Entry& entry : entries_) {
      if (entry.term == term) pattern(entry.row, entry.column) = pattern(entry.column, entry.row) = 1;
    }
    const auto in_form = [&](const Dense& sums) -> Dense {
      if (term > 0 || !is_isotropic(shape_.form)) return sums.cwiseProduct(pattern);
      return sums.diagonal().mean() * pattern;
    };
    const Dense information = in_form(slopes.information[term]);
    Spectrum next = spectrum(sandwich(matrix_power(information, -0.5), in_form(slopes.spread[term])));
    const Eigen::ArrayXd known = sandwich(next.vectors.transpose(), information).diagonal() /
                                 static_cast<double>(design_.random[term].levels);
    next.values =
        next.values.array().max(0).pow(known.max(0.25).rsqrt()).max(0.05 / known.max(0.05)).min(100).sqrt();
    return sandwich(next.vectors, next.values.asDiagonal()).cwiseProduct(pattern);
  }

  /// Returns whether another step is worth its cost.
  bool rescale(Slopes& slopes) {
    Point next = origin_;
    for (Index t = 0; t < std::ssize(next.factors); ++t) {
      const Dense root = rescaling(t, slopes);
      if (root.isZero(0)) continue;
      next.factors[t] = product(next.factors[t], root);
      next.effects.spherical[t] = solve_general(root, next.effects.spherical[t].transpose()).transpose();
    }
    const double reached = likelihood_.find_modes(next, Unknowns::All);
    if (!std::isfinite(reached)) {
      likelihood_.find_modes(origin_, Unknowns::All);
      return false;
    }
    origin_ = std::move(next);
    slopes = likelihood_.slopes(origin_);
    return std::exchange(deviance_, reached) - reached > kLargeGain;
  }

  /// By Fisher's information, an entry of D has the curvature 2 g_i g_j / levels, and twice that on the
  /// diagonal, where g is the diagonal of `Slopes::information`. The coefficients have 2 / their covariance.
  void choose_units(const Slopes& slopes) {
    units_.assign(entries_.empty() ? 0 : entries_.back().variable + 1, 0);
    for (const auto& [term, i, j, variable] : entries_) {
      const Dense& known = slopes.information[term];
      units_[variable] +=
          (i == j ? 4 : 2) * known(i, i) * known(j, j) / static_cast<double>(design_.random[term].levels);
    }
    for (double& unit : units_) unit = 1 / std::sqrt(std::max(unit, 4.0));
    best_ = origin_;
    least_ = HUGE_VAL;
    if (likelihood_.is_gaussian()) return;
    root_ = likelihood_.equations().covariance() / 2;
    isolate(root_, likelihood_.equations().held(), 1);
    if (cholesky(job_, root_.data(), root_.rows(), backend::Leave::Factor).hasNaN()) fail();
    isolate(root_, likelihood_.equations().held(), 0);
    // A direction of separation stays where it is.
    for (const Index k : infinite_) {
      if (root_(k, k) * reach_[k] > 30) root_.col(k).setZero();
    }
  }

  double value_at(std::span<const double> x, std::span<double> gradient) {
    last_x_.assign(x.begin(), x.end());
    Factors moves;
    for (const Dense& factor : origin_.factors)
      moves.emplace_back(Dense::Identity(factor.rows(), factor.rows()));
    for (const auto& [term, i, j, variable] : entries_) {
      double& entry = moves[term](i, j);
      entry += units_[variable] * x[variable];
      // The gradient divides by the diagonal.
      if (i == j && std::abs(entry) < 1e-7) entry = 1e-7;
    }
    Point point = best_;
    for (std::size_t t = 0; t < moves.size(); ++t) point.factors[t] = product(origin_.factors[t], moves[t]);
    const auto steps = as_vector(x.subspan(units_.size()));
    if (root_.size() > 0) point.effects.fixed = origin_.effects.fixed + root_.lazyProduct(steps);
    const double value = likelihood_.find_modes(point, unknowns_);
    if (!std::isfinite(value)) return HUGE_VAL;

    const Slopes slopes = likelihood_.slopes(point);
    std::ranges::fill(gradient, 0.0);
    for (std::size_t t = 0; t < moves.size(); ++t)
      moves[t] = 2 * solve_general(moves[t].transpose(), slopes.information[t] - slopes.spread[t]);
    for (const auto& [term, i, j, variable] : entries_)
      gradient[variable] += units_[variable] * moves[term](i, j);
    Eigen::Map<VectorXd> of_steps(gradient.data() + units_.size(), root_.rows());
    for (Index k = 0; k < root_.rows(); ++k) of_steps += slopes.fixed[k] * root_.row(k);
    // The best point is evaluated again at the end, and may then differ by rounding.
    if (value < least_ + 1e-9 * (1 + std::abs(value))) best_ = std::move(point);
    least_ = std::min(least_, value);
    return value;
  }

  /// Twice the inverse curvature in all variables, so that it allows for the variances' errors, as lme4's
  /// does.
  Dense laplace_covariance(std::vector<double> x, const std::vector<double>& gradient) {
    const Index count = std::ssize(x);
    if (count <= kMostDifferenced && infinite_.empty()) {
      constexpr double kStep = 1e-3;
      Dense curvature(count, count);
      for (Index k = 0; k < count; ++k) {
        x[k] += kStep;
        if (!std::isfinite(value_at(x, std::span(&curvature(k, 0), count))))
          curvature.row(k).setConstant(NAN);
        x[k] -= kStep;
        curvature.row(k) = (curvature.row(k) - as_vector(gradient).transpose()) / kStep;
      }
      curvature = (curvature + Dense(curvature.transpose())) / 2;
      // A held coefficient and a variance that the data say nothing of have no curvature.
      curvature.diagonal().array() += 1e-6;
      const Dense inverse = solve_definite(curvature, Dense::Identity(count, count));
      if (inverse.size() > 0 && inverse.allFinite())
        return 2 * sandwich(root_, inverse.bottomRightCorner(root_.rows(), root_.rows()));
    }
    Point point = best_;
    if (!std::isfinite(likelihood_.find_modes(point, Unknowns::All))) fail();
    return likelihood_.equations().covariance();
  }

  const Job& job_;
  MixedLikelihood& likelihood_;
  const MixedDesign& design_;
  const CovarianceShape& shape_;
  std::vector<Entry> entries_;
  Unknowns unknowns_;

  Point origin_;  ///< where all variables are zero
  double deviance_ = 0;
  std::vector<double> units_;
  Dense root_;  ///< takes variables to coefficients; empty for a Gaussian model
  VectorXd reach_;
  std::vector<Index> infinite_;
  std::vector<double> last_x_;
  Point best_;
  double least_ = HUGE_VAL;
};

}  // namespace

Index CovarianceShape::parameters() const {
  const auto entries = free_entries(*this, 1);
  return entries.empty() ? 0 : entries.back().variable + 1;
}

MixedEstimate estimate_mixed(const Job& job, MixedLikelihood& likelihood, const CovarianceShape& shape) {
  Estimation estimation(job, likelihood, shape);
  MixedEstimate best = estimation.from(1, kMostScalings);
  if (likelihood.design().size() > kFewRows || likelihood.design().fixed > kMostDifferenced) return best;
  MixedEstimate other = estimation.from(0.1, 0);
  return other.deviance < best.deviance - 1e-6 ? other : best;
}

}  // namespace hetra::diffs
