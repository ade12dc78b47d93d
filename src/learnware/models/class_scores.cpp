#include "learnware/models/class_scores.hpp"

#include "support/membership.hpp"

namespace hetra::learnware {
namespace {

Dense softmax(const Dense& scores, double slope) {
  const Dense odds = (slope * (scores.colwise() - scores.rowwise().maxCoeff())).array().exp();
  return odds.array().colwise() / odds.rowwise().sum().array();
}

/// Sets the slope with the least Brier score, by doubling and then by quarters of that. As in Platt's method
/// each of n labels is doubted by 1 / (n + 2), or rows that are all classified rightly would ask for an
/// infinite one.
Decoder calibrated(Decoder decoder, const Dense& scores, const Dense& indicators, double trained) {
  constexpr double kLeastSlope = 0x1p-6;
  constexpr double kMostSlope = 0x1p12;
  const double doubt = 1 / (trained + 2);
  const Dense truth = (1 - doubt) * indicators.array() +
                      doubt / static_cast<double>(scores.cols() - 1) * (1 - indicators.array());
  const Dense decoded = decoder.of(scores);
  const auto tries = [&](double slope) {
    const double brier = (softmax(decoded, slope) - truth).squaredNorm() / static_cast<double>(truth.rows());
    if (slope < kLeastSlope || slope > kMostSlope || !(brier < decoder.brier)) return false;
    decoder.brier = brier;
    decoder.slope = slope;
    return true;
  };
  tries(1);
  for (const double power : {1.0, -1.0, 0.25, -0.25}) {
    while (tries(std::exp2(power) * decoder.slope)) continue;
  }
  return decoder;
}

}  // namespace

std::vector<double> Decoder::odds_against(const Dense& scores, std::span<const double> classes) const {
  const Dense decoded = of(scores);
  std::vector<double> odds(scores.rows());
  for (Index i = 0; i < scores.rows(); ++i) {
    const auto own = static_cast<Index>(classes[i]);
    for (Index c = 0; c < scores.cols(); ++c)
      odds[i] += c == own ? 0 : std::exp(slope * (decoded(i, c) - decoded(i, own)));
  }
  return odds;
}

Decoder best_decoder(const Dense& scores, std::span<const double> classes, Index fair, double trained) {
  const Index count = scores.cols();
  Dense indicators = Dense::Zero(scores.rows(), count);
  for (Index i = 0; i < scores.rows(); ++i) indicators(i, static_cast<Index>(classes[i])) = 1;
  const auto judged = [&](Dense map, Eigen::RowVectorXd shift) {
    return calibrated({std::move(map), std::move(shift)}, scores.topRows(fair), indicators.topRows(fair),
                      trained);
  };
  Decoder plain = judged(Dense::Identity(count, count), Eigen::RowVectorXd::Zero(count));
  const Eigen::VectorXd sizes = indicators.colwise().sum();
  if (count < 3 || sizes.minCoeff() < kCrowd) return plain;

  // Class c gets m_c' S^-1 (f - m_c / 2) + log share, for the classes' means m and their common covariance S.
  const Dense means = sizes.cwiseInverse().asDiagonal() * product(indicators.transpose(), scores);
  const Dense misses = scores - product(indicators, means);
  Dense covariance = product(misses.transpose(), misses) / static_cast<double>(scores.rows());
  // The scores add up to 1, so S is singular without this.
  covariance.diagonal().array() += 1e-3 * covariance.trace() / static_cast<double>(count) + 1e-12;
  Dense map = solve_general(covariance, means.transpose());
  const Eigen::RowVectorXd shares = indicators.topRows(fair).colwise().sum().array() + 0.5;
  Eigen::RowVectorXd shift =
      shares.array().log() - means.transpose().cwiseProduct(map).colwise().sum().array() / 2;
  Decoder discriminant = judged(std::move(map), std::move(shift));
  // It leans on the narrowest directions of the scores, which other sites' rows upset. So it must gain
  // clearly.
  constexpr double kLeastGain = 0.015;
  return discriminant.brier + kLeastGain < plain.brier ? discriminant : plain;
}

}  // namespace hetra::learnware
