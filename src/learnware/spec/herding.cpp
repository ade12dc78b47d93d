#include <cmath>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/job.hpp"
#include "core/operations.hpp"
#include "core/staging.hpp"
#include "learnware/columns.hpp"
#include "learnware/learnwares.hpp"
#include "numerics/linear_algebra.hpp"
#include "support/random.hpp"

namespace hetra::learnware {
namespace {

// Enough that herding has a choice at every step, and that a few rows still see all of the specification.
constexpr Index kCandidatesForEachRow = 10;
constexpr Index kLeastCandidates = 2000;

Matrix draw_candidates(const Spec& spec, Index count, Random& random) {
  const auto shares = row_shares(spec);
  const Categorical point(shares);
  Normal normal;
  const Index width = spec.points.columns();
  const double usual_spread = 1 / (3 * std::sqrt(spec.gamma * static_cast<double>(width)));
  Matrix candidates(0, width);
  for (Index i = 0; i < count; ++i) {
    candidates.append_row(spec.points.row(point(random)));
    for (Index j = 0; j < width; ++j)
      candidates(i, j) +=
          normal(random) * (spec.spread.empty() ? usual_spread * spec.scale[j] : spec.spread[j]);
  }
  return candidates;
}

// After t rows, the next maximises embedding(x) - (the sum of k(x, row)) / (t + 1).
Matrix herded_rows(const Context& context, const Spec& spec, Index rows, std::uint64_t seed) {
  const Index count = kLeastCandidates + kCandidatesForEachRow * rows;
  Job job(context, {WorkKind::Distances, size_product(rows, count, kernel_operations(spec.points.columns())),
                    size_product(rows, count, sizeof(double)), size_product(rows)});
  job.stage("herding");
  Random random = random_stream(seed, 0);
  const Matrix candidates = draw_candidates(spec, count, random);
  const Matrix scaled = standardise(candidates, spec.points.row(0), spec.scale);
  const Matrix to_points = kernel_matrix(
      job.backend(), scaled, standardise(spec.points, spec.points.row(0), spec.scale), spec.gamma);
  const Eigen::VectorXd embedding = as_dense(to_points) * as_vector(spec.weights);

  const Input<> resident(job.backend(), scaled);
  std::vector<double> to_newest(count);
  const Output<> out(job.backend(), to_newest);
  Eigen::VectorXd crowding = Eigen::VectorXd::Zero(count);
  std::vector<Index> chosen(rows);
  for (Index t = 0; t < rows; ++t) {
    job.progress(t, rows);
    (embedding - crowding / static_cast<double>(t + 1)).maxCoeff(&chosen[t]);
    job.backend().kernel_matrix(resident.rows(), {resident.rows()[chosen[t]], 1, scaled.columns()},
                                spec.gamma, out.data());
    out.fetch();
    crowding += as_vector(to_newest);
  }
  return select_rows(candidates, chosen);
}

}  // namespace

Matrix herd(const Context& context, const Spec& spec, Index rows, std::uint64_t seed) {
  spec.validate();
  require(rows >= 1, "herding needs at least one row");
  require_memory(size_product(rows, kCandidatesForEachRow, 2 * spec.points.columns() + spec.points.rows(),
                              sizeof(double)),
                 "herding so many rows");
  return with_fallback(context, [&] { return herded_rows(context, spec, rows, seed); });
}

}  // namespace hetra::learnware
