#include "subgroups/mixture/laplace_mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hetra/threads.hpp"
#include "mixed/model/covariance_forms.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

constexpr int kMostModeSteps = 100;
constexpr int kMostSteps = 60;
constexpr int kMostShortenings = 8;
// Far below the difference of 1 in BIC that decides between mixtures.
constexpr double kSettledGain = 2e-3;
// Fixed, so that the sums do not depend on the threads.
constexpr Index kParts = 16;

/// A column for each free entry of D, which is lower triangular.
Dense moves_of(Covariance form, Index q) {
  Dense moves = Dense::Zero(q * q, parameter_count(form, q));
  for (Index i = 0, next = 0; i < q; ++i) {
    for (Index j = form == Covariance::Unstructured ? 0 : i; j <= i; ++j)
      moves(i * q + j, is_isotropic(form) ? 0 : next++) = 1;
  }
  return moves;
}

/// The inverse of complete - missing. Far from a maximum that is not definite, and less of `missing` is
/// taken.
Dense inverse_information(const Dense& complete, const Dense& missing) {
  const PartialInverse known = invert_independent(complete, complete.diagonal());
  for (const double share : {1.0, 0.9, 0.5}) {
    const PartialInverse found = invert_independent(complete - share * missing, complete.diagonal());
    if (found.dependent.size() <= known.dependent.size()) return found.inverse;
  }
  return known.inverse;
}

}  // namespace

/// The variables are beta, each centre, each log share, and the free entries of D in factor (I + D).
struct LaplaceMixture::Parameters {
  VectorXd global;
  Dense centres;
  VectorXd shares;
  Dense factor;
  Dense moves;  ///< takes the free entries to all of D's, row by row

  [[nodiscard]] Index first_share() const { return global.size() + centres.size(); }
  [[nodiscard]] Index size() const { return first_share() + shares.size() + moves.cols(); }

  /// Those of beta and of a component's centre.
  [[nodiscard]] std::vector<Index> places_of(Index component) const {
    std::vector<Index> places(global.size() + centres.cols());
    std::iota(places.begin(), places.end(), 0);
    for (Index k = 0; k < centres.cols(); ++k) places[global.size() + k] += component * centres.cols();
    return places;
  }

  [[nodiscard]] Parameters moved(const VectorXd& step) const {
    Parameters next = *this;
    next.global += step.head(global.size());
    next.centres += Eigen::Map<const Dense>(step.data() + global.size(), centres.rows(), centres.cols());
    next.shares.array() *= step.segment(first_share(), shares.size()).array().min(5).max(-5).exp();
    next.shares /= next.shares.sum();
    const VectorXd change = moves.lazyProduct(step.tail(moves.cols()));
    next.factor += product(factor, Eigen::Map<const Dense>(change.data(), factor.rows(), factor.rows()));
    return next;
  }
};

/// Of one domain's log-likelihood under one component.
struct LaplaceMixture::Component {
  double log_likelihood = 0;
  VectorXd score;      ///< in the coefficients
  Dense information;   ///< likewise
  Dense known;         ///< I - C
  Dense factor_score;  ///< in D
};

struct LaplaceMixture::Totals {
  double log_likelihood = 0;
  VectorXd score;
  Dense complete, missing;

  explicit Totals(Index size)
      : score(VectorXd::Zero(size)), complete(Dense::Zero(size, size)), missing(complete) {}
};

LaplaceMixture::Component LaplaceMixture::expand_domain(Index domain, const Parameters& at, Index component,
                                                        Eigen::Ref<VectorXd> mode) const {
  const Index first = rows_.starts[domain];
  const Index count = rows_.starts[domain + 1] - first;
  const auto terms = as_dense(rows_.terms).middleRows(first, count);
  const Dense a = terms.rightCols(q_).lazyProduct(at.factor);
  const VectorXd fixed = as_vector(rows_.known).segment(first, count) +
                         terms.leftCols(p_).lazyProduct(at.global) +
                         terms.rightCols(q_).lazyProduct(at.centres.row(component).transpose());
  VectorXd scores(count);
  VectorXd weights(count);
  const auto deviance_at = [&](const VectorXd& u) {
    double sum = u.squaredNorm();
    for (Index i = 0; i < count; ++i) {
      const backend::Expansion row = backend::expand(link_, rows_.responses[first + i],
                                                     rows_.priors[first + i], fixed[i] + a.row(i).dot(u));
      sum += row.deviance;
      scores[i] = row.score;
      weights[i] = row.weight;
    }
    return sum;
  };
  const Dense identity = Dense::Identity(q_, q_);
  double deviance = deviance_at(mode);
  Solution inverse;
  for (int round = 0; round < kMostModeSteps; ++round) {
    inverse =
        solve_with_determinant(identity + a.transpose().lazyProduct(weights.asDiagonal() * a), identity);
    if (!std::isfinite(deviance) || inverse.values.size() == 0) break;
    VectorXd step = inverse.values.lazyProduct(VectorXd(a.transpose().lazyProduct(scores) - mode));
    if (step.norm() < 1e-6) break;
    const double before = deviance;
    while (!((deviance = deviance_at(mode + step)) <= before + 1e-9 * (1 + before)) && step.norm() > 1e-9)
      step /= 2;
    mode += step;
  }
  if (!std::isfinite(deviance + inverse.log_determinant) || inverse.values.size() == 0) {
    mode.setZero();
    return {-HUGE_VAL};
  }

  const Dense& c = inverse.values;
  VectorXd slopes = a.lazyProduct(c).cwiseProduct(a).rowwise().sum().cwiseProduct(weights);
  for (Index i = 0; i < count && link_ == backend::Link::Logit; ++i)
    slopes[i] *= 1 - 2 * (rows_.responses[first + i] - scores[i] / rows_.priors[first + i]);
  const VectorXd shift = c.lazyProduct(VectorXd(a.transpose().lazyProduct(slopes)));
  const VectorXd adjusted = scores - (slopes - weights.cwiseProduct(a.lazyProduct(shift))) / 2;
  const Dense weighted = weights.asDiagonal() * terms;
  const Dense cross = mode.lazyProduct(shift.transpose());
  return {-(deviance + inverse.log_determinant) / 2, terms.transpose().lazyProduct(adjusted),
          terms.transpose().lazyProduct(weighted) - sandwich(weighted.transpose().lazyProduct(a), c),
          identity - c, mode.lazyProduct(mode.transpose()) - (cross + cross.transpose()) / 2 - identity + c};
}

void LaplaceMixture::add_domain(Index domain, const Parameters& at, Matrix& modes, Matrix& probabilities,
                                Totals& totals) const {
  const Index count = at.shares.size();
  const Index free = at.moves.cols();
  std::vector<Component> components;
  const auto chances = probabilities.row(domain);
  for (Index s = 0; s < count; ++s) {
    components.push_back(expand_domain(domain, at, s, Eigen::Map<VectorXd>(&modes(domain, s * q_), q_)));
    chances[s] = std::log(at.shares[s]) + components.back().log_likelihood;
  }
  totals.log_likelihood += normalise_logarithms(chances);
  VectorXd mean = VectorXd::Zero(at.size());
  for (Index s = 0; s < count; ++s) {
    if (!(chances[s] > 1e-10)) continue;
    const Component& own = components[s];
    const auto places = at.places_of(s);
    VectorXd score = VectorXd::Zero(at.size());
    score(places) = own.score;
    score.segment(at.first_share(), count) = VectorXd::Unit(count, s) - at.shares;
    score.tail(free) =
        at.moves.transpose().lazyProduct(Eigen::Map<const VectorXd>(own.factor_score.data(), q_ * q_));
    mean += chances[s] * score;
    if (chances[s] < 1 - 1e-10) totals.missing += chances[s] * score.lazyProduct(score.transpose());
    totals.complete(places, places) += chances[s] * own.information;
    // Fisher's information between the moves E and F of D is tr(N E N F') + tr(N E N F), with N = I - C.
    for (Index k = 0; k < free; ++k) {
      const Dense move = at.moves.col(k).reshaped<Eigen::RowMajor>(q_, q_);
      const Dense both = sandwich(own.known, move + move.transpose());
      totals.complete.row(at.size() - free + k).tail(free) +=
          chances[s] * Eigen::Map<const Dense>(both.data(), 1, q_ * q_).lazyProduct(at.moves);
    }
  }
  if (std::ranges::max(chances) < 1 - 1e-10) totals.missing -= mean.lazyProduct(mean.transpose());
  totals.complete.block(at.first_share(), at.first_share(), count, count) +=
      Dense(at.shares.asDiagonal()) - at.shares.lazyProduct(at.shares.transpose());
  totals.score += mean;
}

LaplaceMixture::Totals LaplaceMixture::totals(const Parameters& at, const std::vector<bool>& is_left_out,
                                              Matrix& modes, Matrix& probabilities) const {
  job_.pulse();
  std::vector<Totals> parts(kParts, Totals(at.size()));
  parallel_for(threads_, kParts, [&](Index part) {
    for (Index domain = part * modes.rows() / kParts; domain < (part + 1) * modes.rows() / kParts; ++domain) {
      if (is_left_out.empty() || !is_left_out[domain])
        add_domain(domain, at, modes, probabilities, parts[part]);
    }
  });
  Totals sum(at.size());
  for (const Totals& part : parts) {
    sum.log_likelihood += part.log_likelihood;
    sum.score += part.score;
    sum.complete += part.complete;
    sum.missing += part.missing;
  }
  // Near a variance of zero the information vanishes faster than the score. This keeps a step in D below a
  // half.
  const Index free = at.moves.cols();
  sum.complete.diagonal().tail(free) += 2 * sum.score.tail(free).cwiseAbs();
  return sum;
}

void LaplaceMixture::set_scale(std::span<const Index> labels, const Regression& regression,
                               const Dense& factor, double log_likelihood) {
  const Parameters at{
      global_coefficients(regression, p_), as_dense(regression.coefficients).rightCols(q_), {}, factor};
  constant_ = log_likelihood;
  for (Index domain = 0; domain < std::ssize(labels); ++domain) {
    VectorXd mode = VectorXd::Zero(q_);
    constant_ -= expand_domain(domain, at, labels[domain], mode).log_likelihood;
  }
}

TrueMixture::Fitted LaplaceMixture::fit(const VectorXd& global, const Mixture& start, const Dense& basis,
                                        const std::vector<bool>& is_left_out) const {
  Parameters at{global, product(start.centres, basis.transpose()), start.shares,
                product(basis, matrix_power(start.covariance, 0.5)), moves_of(start.form, q_)};
  const Index domains = std::ssize(rows_.starts) - 1;
  Matrix modes(domains, start.size() * q_);
  Fitted found;
  found.mixture = start;
  found.probabilities = Matrix(domains, start.size());
  Matrix probabilities = found.probabilities;
  Totals reached = totals(at, is_left_out, modes, found.probabilities);
  Dense inverse = inverse_information(reached.complete, reached.missing);
  double gain = std::isfinite(reached.log_likelihood) ? HUGE_VAL : 0;
  for (int round = 0; round < kMostSteps && gain > kSettledGain; ++round) {
    VectorXd step = inverse.lazyProduct(reached.score);
    gain = 0;
    for (int tries = 0; tries < kMostShortenings && step.dot(reached.score) > kSettledGain;
         ++tries, step /= 3) {
      Totals next = totals(at.moved(step), is_left_out, modes, probabilities);
      if (!(next.log_likelihood > reached.log_likelihood)) continue;
      gain = next.log_likelihood - reached.log_likelihood;
      at = at.moved(step);
      reached = std::move(next);
      std::swap(found.probabilities, probabilities);
      inverse = inverse_information(reached.complete, reached.missing);
      break;
    }
  }

  const Dense covariance = product(at.factor, at.factor.transpose());
  found.global = at.global;
  found.mixture.centres = solve_general(basis, at.centres.transpose()).transpose();
  found.mixture.shares = at.shares;
  found.mixture.covariance = in_basis(basis, covariance);
  found.mixture.log_likelihood =
      std::isfinite(reached.log_likelihood) ? reached.log_likelihood + constant_ : -HUGE_VAL;
  found.mixture.has_converged = gain <= kSettledGain;
  found.regression.variances = variances_of({covariance, 1});
  found.regression.coefficients = Matrix(start.size(), p_ + q_);
  for (Index s = 0; s < start.size(); ++s) {
    as_dense(found.regression.coefficients).row(s) << at.global.transpose(), at.centres.row(s);
    found.regression.covariances.push_back(to_matrix(inverse(at.places_of(s), at.places_of(s))));
  }
  return found;
}

}  // namespace hetra::diffs
