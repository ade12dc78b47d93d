#include "learnware/reuse/blend.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/operations.hpp"
#include "learnware/learnwares.hpp"

namespace hetra::learnware {
namespace {

using Eigen::ArrayXd;
using Eigen::VectorXd;

// docs/methods/reuse.md lists the tables on which these were chosen.
// The search's metric is wide, since it compares points that each stand for many rows. In up to 10 columns,
// single rows are told apart better at half its variance. From 20 on, the points are too sparse for that.
constexpr double kMostPrecision = 2;
constexpr double kSparseColumns = 20;
constexpr Index kBlendImputations = 16;
// EM starts from the search's weights, and those count for so many rows.
constexpr int kRowSteps = 30;
constexpr double kPriorRows = 50;
// a and b: the exponents of a learnware's weight and density, where it overlaps with the others.
constexpr double kWeightExponent = 0.3;
constexpr double kDensityExponent = 0.075;
// Two normal clusters 4 deviations apart then have the separation 0.1, and at 6 deviations 0.8.
constexpr double kSeparationPower = 16;
// A model knows a class if it gives one of its points this probability of it. Two are wholly separate if the
// second of these shares of one's rows have classes that the other does not know.
constexpr double kKnownProbability = 0.05;
constexpr double kForeignShare = 0.3;

double precision_for(const ReuseTask& task) {
  const auto columns = source_columns(task.metric.alignment.user_names(), task.predictor.categories);
  return std::clamp(kSparseColumns / static_cast<double>(columns.size()), 1.0, kMostPrecision);
}

std::string point_weights_name(Index match) { return "point_log_weights_" + std::to_string(match); }

/// The share of one learnware's rows whose class another's model does not know.
double foreign_share(const ModelOutput& own, std::span<const double> shares, const ModelOutput& other) {
  std::set<double> known;
  for (Index c = 0; c < std::ssize(other.classes); ++c) {
    if (other.is_certain || as_dense(other.probabilities).col(c).maxCoeff() >= kKnownProbability)
      known.insert(static_cast<double>(other.classes[c]));
  }
  double share = 0;
  for (std::size_t b = 0; b < shares.size(); ++b) share += known.contains(own.outcomes[b]) ? 0 : shares[b];
  return own.classes.empty() ? 0 : share;
}

/// The points of one learnware that have one class.
struct PointGroup {
  Index match = 0;
  std::vector<Index> points;
  double share = 0;  ///< of the learnware's rows
};

std::vector<PointGroup> point_groups(const ReuseTask& task, std::span<const ModelOutput> of_points) {
  std::vector<PointGroup> groups;
  for (Index m = 0; m < task.size(); ++m) {
    const auto shares = row_shares(task.learnware(m).spec);
    std::map<double, PointGroup> by_class;
    for (Index b = 0; b < std::ssize(shares); ++b) {
      PointGroup& group = by_class[of_points[m].classes.empty() ? 0 : of_points[m].outcomes[b]];
      group.match = m;
      group.points.push_back(b);
      group.share += shares[b];
    }
    for (auto& entry : by_class) groups.push_back(std::move(entry.second));
  }
  return groups;
}

/// The mode of the weights' posterior under a Dirichlet prior. `likelihoods` is rows x groups.
VectorXd fit_group_weights(const Dense& likelihoods, const VectorXd& prior) {
  VectorXd weights = prior;
  for (int step = 0; step < kRowSteps; ++step) {
    const VectorXd inverse = (likelihoods * weights).cwiseInverse();
    weights = weights.cwiseProduct(likelihoods.transpose() * inverse) + kPriorRows * prior;
    weights /= weights.sum();
  }
  return weights;
}

/// S, from the rows x matches posterior.
Matrix separations(const ReuseTask& task, const Dense& posterior, std::span<const ModelOutput> of_points) {
  const Dense roots = posterior.cwiseSqrt();
  const Dense gram = product(roots.transpose(), roots);
  Matrix separation(task.size(), task.size());
  for (Index l = 0; l < task.size(); ++l) {
    const auto shares = row_shares(task.learnware(l).spec);
    for (Index k = 0; k < task.size(); ++k) {
      const double overlap = std::min(1.0, gram(l, k) / std::sqrt(gram(l, l) * gram(k, k)));
      const double foreign = std::min(1.0, foreign_share(of_points[l], shares, of_points[k]) / kForeignShare);
      separation(l, k) = separation(k, l) =
          std::max({separation(l, k), std::pow(1 - overlap, kSeparationPower), foreign});
    }
  }
  return separation;
}

}  // namespace

Blender::Blender(const ReuseTask& task)
    : task_(task),
      metric_(specs_of(task.learnwares, task.recommendation.shortlist), task.metric.alignment,
              precision_for(task)) {
  for (const Index member : task.members)
    densities_.emplace_back(task.job.backend(), metric_, member, kBlendImputations);
}

void Blender::learn(TableView sample, std::span<const ModelOutput> of_points, Predictor& predictor) const {
  const Matrix rows = metric_.transform(sample);
  const auto groups = point_groups(task_, of_points);
  Matrix likelihoods(rows.rows(), std::ssize(groups));
  VectorXd prior(groups.size());
  Matrix joint;
  std::vector<double> terms;
  for (Index g = 0; g < std::ssize(groups); ++g) {
    const PointGroup& group = groups[g];
    if (g == 0 || group.match != groups[g - 1].match) joint = densities_[group.match].log_joint(rows);
    prior[g] = group.share * std::exp(task_.log_weights[group.match]);
    for (Index i = 0; i < rows.rows(); ++i) {
      terms.clear();
      for (const Index b : group.points) terms.push_back(joint(i, b));
      likelihoods(i, g) = normalise_logarithms(terms) - std::log(group.share);
    }
  }
  for (Index i = 0; i < rows.rows(); ++i) normalise_logarithms(likelihoods.row(i));
  const VectorXd weights = fit_group_weights(as_dense(likelihoods), prior);

  Dense posterior = Dense::Zero(rows.rows(), task_.size());
  Matrix totals(1, task_.size());
  for (Index g = 0; g < std::ssize(groups); ++g) {
    const PointGroup& group = groups[g];
    posterior.col(group.match) += weights[g] * as_dense(likelihoods).col(g);
    totals(0, group.match) += weights[g];
    const Index size = task_.learnware(group.match).spec.points.rows();
    Matrix& factors =
        predictor.parameters.try_emplace(point_weights_name(group.match), 1, size).first->second;
    for (const Index b : group.points) factors(0, b) = std::log(weights[g] / group.share);
  }
  posterior.array().colwise() /= posterior.rowwise().sum().eval().array();
  as_dense(totals) = as_dense(totals).array().log();
  predictor.parameters["log_weights"] = std::move(totals);
  predictor.parameters["separations"] = separations(task_, posterior, of_points);
}

Routing Blender::route(TableView rows) const {
  const Index matches = task_.size();
  const Matrix transformed = metric_.transform(rows);
  Routing routing{Matrix(transformed.rows(), matches)};
  for (Index m = 0; m < matches; ++m) {
    task_.job.pulse();
    const Matrix& points = task_.learnware(m).spec.points;
    Matrix joint = densities_[m].log_joint(transformed);
    as_dense(joint).rowwise() +=
        as_dense(parameter(task_.predictor, point_weights_name(m), 1, points.rows())).row(0);
    for (Index i = 0; i < joint.rows(); ++i) routing.log_shares(i, m) = normalise_logarithms(joint.row(i));
    routing.guesses.push_back(apply_map(task_.job.backend(), joint, points));
  }

  const ArrayXd log_weights = as_vector(parameter(task_.predictor, "log_weights", 1, matches).row(0));
  const auto separation = as_dense(parameter(task_.predictor, "separations", matches, matches));
  for (Index i = 0; i < transformed.rows(); ++i) {
    std::vector<double> shares(routing.log_shares.row(i).begin(), routing.log_shares.row(i).end());
    const ArrayXd log_densities = as_vector(shares).array() - log_weights;
    normalise_logarithms(shares);
    routing.choices.push_back(static_cast<Index>(largest_of(shares)));
    const auto tempered = [&, apart = ArrayXd(separation.lazyProduct(as_vector(shares)))](
                              const ArrayXd& logarithms, double exponent) -> ArrayXd {
      return (exponent + (1 - exponent) * apart) * (logarithms - as_vector(shares).dot(logarithms.matrix()));
    };
    as_dense(routing.log_shares).row(i) =
        tempered(log_weights, kWeightExponent) + tempered(log_densities, kDensityExponent);
  }
  return routing;
}

}  // namespace hetra::learnware
