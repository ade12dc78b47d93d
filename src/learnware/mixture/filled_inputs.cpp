#include "learnware/mixture/filled_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "learnware/columns.hpp"
#include "learnware/learnwares.hpp"
#include "numerics/linear_algebra.hpp"
#include "support/random.hpp"

namespace hetra::learnware {
namespace {

// The paper's users lack half of each model's inputs, and are served well.
constexpr double kMostGuessed = 0.7;
// Unrelated tables often have a column or two of one name, such as age. So a table must have a quarter of a
// model's inputs, or else so many; and one is enough only of two.
constexpr Index kEnoughShared = 4;
// Each input costs the model's answers for twice so many points.
constexpr Index kMostInputs = 100;
constexpr Index kMostPoints = 64;

Index least_shared(Index inputs) {
  return inputs <= 2 ? 1 : std::clamp<Index>((inputs + 3) / 4, 2, kEnoughShared);
}

/// A regression's values in one column, or each class's probability.
Dense scores_of(const Answers& answers) {
  if (answers.classes.empty()) return as_vector(answers.values);
  if (answers.probabilities.rows() > 0) return as_dense(answers.probabilities);
  Dense scores = Dense::Zero(std::ssize(answers.values), std::ssize(answers.classes));
  for (Index i = 0; i < scores.rows(); ++i) scores(i, static_cast<Index>(answers.values[i])) = 1;
  return scores;
}

/// 1 - R^2 of each lacked source. The rows are taken as x = Z'u + e, with the centred points Z, each times
/// the root of its share, a standard normal u, and independent e of the specification's spread. Given the
/// shared columns S, u has the covariance (I + Z_S diag(spread^-2) Z_S')^-1.
std::vector<double> unexplained_shares(const Spec& spec, const std::vector<bool>& is_lacked) {
  const auto shares = row_shares(spec);
  Dense points = as_dense(spec.points).rowwise() - as_vector(shares).transpose() * as_dense(spec.points);
  points = as_vector(shares).cwiseSqrt().asDiagonal() * points;
  const Eigen::VectorXd between = points.colwise().squaredNorm();
  const Eigen::VectorXd within =
      spec.spread.empty() ? between : as_vector(spec.spread).cwiseAbs2().cwiseMax(between / 100).eval();
  const auto sources = source_places(spec);
  Dense shared = points;
  for (Index j = 0; j < points.cols(); ++j)
    shared.col(j) *= is_lacked[sources[j]] || within[j] == 0 ? 0 : 1 / std::sqrt(within[j]);
  Dense precision = product(shared, shared.transpose());
  precision.diagonal().array() += 1;
  const Dense solved = solve_definite(precision, points);
  std::vector<double> left(is_lacked.size(), 1e-300);
  std::vector<double> total = left;
  for (Index j = 0; j < solved.cols(); ++j) {
    left[sources[j]] += points.col(j).dot(solved.col(j)) + within[j];
    total[sources[j]] += between[j] + within[j];
  }
  std::ranges::transform(left, total, left.begin(), std::divides());
  return left;
}

}  // namespace

std::vector<double> reliance_of(const Context& context, const Spec& spec, const Model& model) {
  const auto sources = source_places(spec);
  const Index inputs = sources.empty() ? 0 : std::ranges::max(sources) + 1;
  if (inputs < 2 || inputs > kMostInputs) return {};
  // Pairs of points, drawn by their shares. The first takes one column after another from the second.
  Random random = random_stream(0, 0);
  const Categorical draw(row_shares(spec));
  Matrix rows(0, spec.points.columns());
  std::vector<double> row;
  for (Index pair = 0; pair < 2 * kMostPoints; ++pair) {
    const auto first = spec.points.row(draw(random));
    const auto second = spec.points.row(draw(random));
    for (Index source = -1; source < inputs; ++source) {
      row.assign(first.begin(), first.end());
      for (std::size_t j = 0; j < row.size(); ++j) {
        if (sources[j] == source) row[j] = second[j];
      }
      rows.append_row(row);
    }
  }
  Dense scores;
  try {
    scores = scores_of(checked_answers(context, model, rows));
  } catch (const DataError&) {
    return {};  // some models have no answer for a mixture of two rows
  }
  std::vector<double> changes(inputs);
  for (Index first = 0; first < scores.rows(); first += inputs + 1) {
    for (Index source = 0; source < inputs; ++source)
      changes[source] += (scores.row(first + 1 + source) - scores.row(first)).squaredNorm();
  }
  const double total = std::accumulate(changes.begin(), changes.end(), 0.0);
  if (!std::isnormal(total)) return {};
  for (double& change : changes) change = std::round(1000 * change / total) / 1000;
  return changes;
}

std::string lack_of_inputs(const Learnware& learnware, const Spec& user_spec) {
  const Spec& spec = learnware.spec;
  const auto lacked = missing_columns(spec, user_spec.columns, user_spec.categories);
  if (lacked.empty()) return "";
  const auto sources = source_columns(spec.columns, spec.categories);
  const Index inputs = std::ssize(sources);
  if (const Index shared = inputs - std::ssize(lacked); shared < least_shared(inputs))
    return fmt::format("it has only {} of the {} inputs of '{}'", shared, inputs, learnware.name);

  std::vector<double> guessed = learnware.reliance;
  if (std::ssize(guessed) != inputs) guessed.assign(inputs, 1 / static_cast<double>(inputs));
  std::vector<bool> is_lacked(inputs);
  for (const Index place : match_columns(lacked, sources)) is_lacked[place] = true;
  for (Index k = 0; k < inputs; ++k) guessed[k] *= static_cast<double>(is_lacked[k]);
  if (as_vector(guessed).sum() <= kMostGuessed) return "";
  std::ranges::transform(guessed, unexplained_shares(spec, is_lacked), guessed.begin(), std::multiplies());
  if (as_vector(guessed).sum() <= kMostGuessed) return "";
  return fmt::format("{:.0f}% of the answer of '{}' would rest on inputs that are filled in, above all '{}'",
                     100 * as_vector(guessed).sum(), learnware.name,
                     sources[std::ranges::max_element(guessed) - guessed.begin()]);
}

}  // namespace hetra::learnware
