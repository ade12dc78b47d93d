// Taking single rows out of a model. A domain has the products [C A h] = Z'[X Z y], and its predictions
// depend on them only through A and b = h - C beta; C adds a little to the intervals. There are four ways in
// which a row shows.
// - The origin is the first row's values. It moves to the means.
// - In a thin domain C is a row's inputs. It becomes what the population's regression of X on Z gives, and b
// stays.
// - In the thinnest A is too. It becomes the population's, and b is set to give the domain's effect.
// - A series is rows. It becomes one made-up row, at the last time, with mean inputs and the last row's
// residual.
// A further factor with slopes has an A for each level, which its errors show, and is treated likewise.
// No rounding hides a yes or a no, so a domain or a level that rests on a single answer loses its effect.
#include <algorithm>
#include <optional>
#include <unordered_set>
#include <utility>

#include "hetra/prediction.hpp"
#include "mixed/prediction/series.hpp"
#include "numerics/linear_algebra.hpp"
#include "support/thin_sums.hpp"

namespace hetra::diffs {
namespace {

// In standard deviations. Rounding so adds half a percent to a variance.
constexpr double kCoarseStep = 0.25;

/// With the shift s of the origin, a centred row r becomes r - s, and the intercept gains s'c - s_y.
void move_origin_to_means(Model& model) {
  if (model.totals.empty() || !(model.totals[0] > 0)) return;
  const Index p = std::ssize(model.terms.global);
  const Index count = model.terms.size();
  const Index ones = model.centring.intercept;
  Eigen::VectorXd shift = Eigen::VectorXd::Zero(count + 1);
  for (Index k = 0; k <= count; ++k) {
    if (model.centring.origin[k] != 0) shift[k] = model.totals[1 + k] / model.totals[0];
    model.centring.origin[k] += shift[k];
  }
  model.totals.clear();
  Dense of_coefficients = Dense::Identity(count, count);
  of_coefficients.row(ones) += shift.head(count);
  const auto move = [&](std::span<double> coefficients, Matrix& covariance) {
    coefficients[ones] += shift.head(count).dot(as_vector(coefficients)) - shift[count];
    covariance = to_matrix(sparse_sandwich(of_coefficients, as_dense(covariance)));
  };
  const auto move_effects = [&](Matrix& covariance) {
    const Dense moved =
        sandwich(of_coefficients.bottomRightCorner(count - p, count - p), as_dense(covariance));
    covariance = to_matrix((moved + moved.transpose()) / 2);
  };
  for (Model::Subgroup& subgroup : model.subgroups) move(subgroup.coefficients, subgroup.covariance);
  move_effects(model.variances.effect_covariance);
  if (model.plain) {
    move(model.plain->coefficients.row(0), model.plain->covariances[0]);
    move_effects(model.plain->variances.effect_covariance);
  }
  for (Index i = 0; i < model.products.rows(); ++i) {
    Eigen::Map<Dense> products(model.products.row(i).data(), count - p, count + 1);
    products -= products.col(ones).eval() * shift.transpose();
    if (ones >= p) products -= shift.segment(p, count - p) * products.row(ones - p).eval();
  }
}

class ThinDomains {
 public:
  explicit ThinDomains(Model& model)
      : model_(model),
        p_(std::ssize(model.terms.global)),
        q_(std::ssize(model.terms.varying)),
        outliers_(model.outliers.begin(), model.outliers.end()) {
    const Eigen::RowVectorXd total = as_dense(model.products).colwise().sum();
    const Eigen::Map<const Dense> all(total.data(), q_, p_ + q_ + 1);
    const Dense inner = all.middleCols(p_, q_);
    regression_ = product(invert_independent(inner, inner.diagonal()).inverse, all.leftCols(p_));
    of_a_row_ = inner / as_dense(model.support).col(0).sum();
    const Eigen::VectorXd first = of_a_row_.col(0);
    spread_ = first[0] > 0 ? Dense(of_a_row_ - first * first.transpose() / first[0]) : Dense::Zero(q_, q_);
  }

  void conceal(Index i) {
    const double rows = model_.support(i, 0);
    if (model_.support(i, 1) >= kLeastRowsInSum) return;
    // Two rows follow from a sum and a sum of squares. Without global terms, one row's b is its response.
    const bool is_solvable = q_ > 1 ? model_.support(i, 2) <= 2 : rows == 1 && p_ == 0;
    const Index subgroup = model_.subgroup_of[i];
    const bool subgroups_win = subgroup >= 0 ? model_.subgroups_predict_known : model_.subgroups_predict_new;
    const bool is_plain =
        model_.plain && (is_solvable || !subgroups_win || outliers_.contains(model_.domains[i]));
    const Eigen::VectorXd coefficients =
        as_vector(is_plain ? std::as_const(*model_.plain).coefficients.row(0)
                           : model_.subgroups[std::max<Index>(subgroup, 0)].coefficients);
    Eigen::Map<Dense> products(model_.products.row(i).data(), q_, p_ + q_ + 1);
    auto inner = products.middleCols(p_, q_);
    Eigen::VectorXd residual = products.rightCols(1) - products.leftCols(p_ + q_) * coefficients;
    if (is_solvable) {
      const Variances& variances = is_plain ? model_.plain->variances : model_.variances;
      const Dense effects = as_dense(variances.effect_covariance);
      const Dense noise = variances.noise * Dense::Identity(q_, q_);
      // The effect is Psi times this. One row's is in proportion to Psi z, so it is rounded, where its prior
      // is standard normal.
      Dense dual = solve_general(product(inner, effects) + noise, residual);
      if (rows == 1) {
        const Dense rounded =
            kCoarseStep * (product(matrix_power(effects, 0.5), dual) / kCoarseStep).array().round();
        dual = product(matrix_power(effects, -0.5), rounded);
      }
      inner = rows * of_a_row_ - spread_;
      residual = product(product(inner, effects) + noise, dual);
    }
    products.leftCols(p_) = product(inner, regression_);
    products.rightCols(1) = (residual + products.leftCols(p_ + q_) * coefficients).eval();
  }

 private:
  Model& model_;
  Index p_, q_;
  std::unordered_set<std::string> outliers_;
  Dense regression_;  ///< of X on Z
  Dense of_a_row_;    ///< the mean A
  Dense spread_;      ///< the part of that which a domain of one row lacks
};

/// They then predict as new ones do. One answer tells so little that this costs only where effects are wide.
void withhold_single_answers(Model& model) {
  const FamilyTraits& traits = traits_of(model.family);
  if (!traits.has_trials && !traits.is_ordinal) return;
  for (Index i = 0; i < model.support.rows(); ++i) {
    if (model.support(i, 0) != 1 || model.support(i, 3) > 1) continue;
    as_dense(model.products).row(i).setZero();
    model.subgroup_of[i] = -1;
    model.support(i, 1) = HUGE_VAL;
  }
  for (LevelEffects& factor : model.factors) {
    for (Index level = 0; level < factor.support.rows(); ++level) {
      if (factor.support(level, 0) != 1 || factor.support(level, 2) > 1) continue;
      as_dense(factor.effects).row(level).setZero();
      std::copy_n(factor.covariance.data(), factor.errors.columns(), factor.errors.row(level).begin());
      factor.support(level, 1) = HUGE_VAL;
    }
  }
}

/// Where the prior is standard normal, a level's errors have the covariance (I + A)^-1.
void conceal_thin_levels(LevelEffects& factor) {
  const Matrix support = std::exchange(factor.support, {});
  if (support.rows() == 0 || as_dense(support).col(1).minCoeff() >= kLeastRowsInSum) return;
  const Index width = factor.effects.columns();
  const Dense identity = Dense::Identity(width, width);
  const Dense root = matrix_power(as_dense(factor.covariance), 0.5);
  const Dense to_standard = pseudo_inverse(root);
  const auto errors = [&](Index level) {
    return Eigen::Map<Dense>(factor.errors.row(level).data(), width, width);
  };
  Dense of_a_row = Dense::Zero(width, width);
  for (Index level = 0; level < support.rows(); ++level)
    of_a_row += pseudo_inverse(sandwich(to_standard, errors(level))) - product(to_standard, root);
  of_a_row /= as_dense(support).col(0).sum();
  for (Index level = 0; level < support.rows(); ++level) {
    if (support(level, 1) >= kLeastRowsInSum) continue;
    errors(level) = sandwich(root, pseudo_inverse(identity + support(level, 0) * of_a_row));
    if (support(level, 0) > 1) continue;
    auto effects = as_dense(factor.effects).row(level);
    effects =
        product(kCoarseStep * (product(effects, to_standard) / kCoarseStep).array().round().matrix(), root);
  }
}

/// Whether each term is a line in time, so that a reader knows its last value.
bool follows_time(const Matrix& series, Index terms) {
  const auto rows = as_dense(series).leftCols(terms + 2);
  const Eigen::RowVectorXd whole = rows.bottomRows(1) - rows.topRows(1);
  for (Index i = 1; i + 1 < rows.rows(); ++i) {
    const Eigen::RowVectorXd miss = rows.row(i) - rows.row(0) - (rows(i, 0) - rows(0, 0)) / whole[0] * whole;
    if ((miss.cwiseAbs() - 1e-6 * whole.cwiseAbs()).head(rows.cols() - 1).maxCoeff() > 0) return false;
  }
  return true;
}

void keep_last_states(Model& model) {
  const Index count = model.terms.size();
  const auto series = std::exchange(model.series, std::vector(model.series.size(), Matrix(0, count + 2)));
  Eigen::VectorXd usual = Eigen::VectorXd::Zero(count);
  double total = 0;
  for (const Matrix& own : series) {
    usual += as_dense(own).middleCols(1, count).colwise().sum();
    total += static_cast<double>(own.rows());
  }
  Model of_domains = model;
  of_domains.factors.clear();
  Predictor predictor(std::move(of_domains));
  for (Index i = 0; i < std::ssize(series); ++i) {
    const Matrix& rows = series[i];
    if (rows.rows() == 0) continue;
    const auto last = rows.row(rows.rows() - 1).first(count + 2);
    model.series[i].append_row(last);
    if (rows.rows() == 1 && model.support.rows() > 0 && std::isinf(model.support(i, 1))) continue;
    const auto state = model.series[i].row(0);
    Eigen::Map<Eigen::VectorXd>(&state[1], count) =
        rows.rows() < kLeastRowsInSum ? Eigen::VectorXd(usual / total)
                                      : as_dense(rows).middleCols(1, count).colwise().mean().transpose();
    double residual = std::sqrt(weight_of(rows, rows.rows() - 1, model.terms)) *
                      (last.back() - predictor.predict(model.domains[i], last.subspan(1, count)).value);
    if (follows_time(rows, count)) {
      const double gap = rows.rows() > 1 ? last[0] - rows(rows.rows() - 2, 0) : HUGE_VAL;
      // A power of two, so that the step does not tell of the gap.
      const double innovation =
          std::sqrt(-model.variances.noise * std::expm1(-2 * gap / model.correlation.time));
      const double step = std::exp2(std::round(std::log2(kCoarseStep * innovation)));
      residual = step * std::round(residual / step);
    }
    state.back() = predictor.predict(model.domains[i], state.subspan(1, count)).value + residual;
  }
}

}  // namespace

Model without_rows(Model model) {
  model.validate();
  if (model.keeps_rows) return model;
  move_origin_to_means(model);
  if (!model.has_effects && !model.correlation) {
    model.domains.clear();
    model.subgroup_of.clear();
    model.products.resize_rows(0);
    model.support.resize_rows(0);
  }
  std::optional<ThinDomains> thin;
  if (model.support.rows() > 0) thin.emplace(model);
  withhold_single_answers(model);
  for (Index i = 0; thin && i < model.support.rows(); ++i) thin->conceal(i);
  std::ranges::for_each(model.factors, conceal_thin_levels);
  if (!model.series.empty()) keep_last_states(model);
  as_dense(model.support).rightCols(std::min<Index>(3, model.support.columns())).setConstant(HUGE_VAL);
  return model;
}

}  // namespace hetra::diffs
