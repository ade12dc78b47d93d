#include "hetra/spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/job.hpp"
#include "core/operations.hpp"
#include "learnware/columns.hpp"

namespace hetra::learnware {
namespace {

bool nearly_equal(double a, double b) { return std::abs(a - b) <= 1e-9 * std::max(a, b); }

/// The columns of `first`, and then the levels of its categories that only `second` has.
std::vector<std::string> joint_columns(const Spec& first, const Spec& second) {
  std::vector<std::string> columns = first.columns;
  const auto in_first = match_columns(second.columns, first.columns);
  const auto category = match_categories(second.columns, first.categories);
  for (std::size_t j = 0; j < in_first.size(); ++j) {
    if (in_first[j] >= 0) continue;
    if (category[j] < 0)
      throw DataError(fmt::format("the first specification has no column '{}'", second.columns[j]));
    columns.push_back(second.columns[j]);
  }
  return columns;
}

void require_one_kernel(const Spec& first, const Spec& second) {
  const char* remedy = "blend their kernels, or create both with scaling off and the same gamma";
  if (!std::equal(first.scale.begin(), first.scale.end(), second.scale.begin(), nearly_equal))
    throw DataError(fmt::format("the specifications scale their columns differently; {}", remedy));
  if (!nearly_equal(first.gamma, second.gamma)) {
    throw DataError(
        fmt::format("the specifications have gammas {} and {}; {}", first.gamma, second.gamma, remedy));
  }
}

/// A constant column's scale is arbitrary, so the other side's stands alone.
void blend_kernels(Spec& first, const Spec& second) {
  first.gamma = std::sqrt(first.gamma * second.gamma);
  for (std::size_t j = 0; j < first.scale.size(); ++j) {
    if ((first.deviation[j] > 0) == (second.deviation[j] > 0)) {
      first.scale[j] = std::hypot(first.scale[j], second.scale[j]) / std::numbers::sqrt2;
    } else if (second.deviation[j] > 0) {
      first.scale[j] = second.scale[j];
    }
  }
}

Comparison compare_in_order(const Context& context, Spec first, const Spec& second, Kernels kernels) {
  if (first.points.columns() != second.points.columns()) {
    throw DataError(fmt::format("the specifications have {} and {} columns", first.points.columns(),
                                second.points.columns()));
  }
  if (kernels == Kernels::Blend) {
    blend_kernels(first, second);
  } else {
    require_one_kernel(first, second);
  }
  PointSets sets;
  sets.append(standardise(first.points, first.points.row(0), first.scale), first.weights);
  sets.append(standardise(second.points, first.points.row(0), first.scale), second.weights);
  const Work work{WorkKind::KernelSums, size_product(sets.points.rows(), sets.points.rows(),
                                                     kernel_operations(sets.points.columns()))};
  const Matrix gram =
      with_fallback(context, [&] { return embedding_gram(Job(context, work).backend(), sets, first.gamma); });
  return {gram(0, 1), std::max(0.0, gram(0, 0) + gram(1, 1) - 2 * gram(0, 1))};
}

}  // namespace

void Spec::validate() const {
  const Index width = points.columns();
  require(points.rows() > 0 && width > 0, "a specification needs at least one point and one column");
  require(std::ssize(weights) == points.rows(), "a specification needs one weight for each point");
  require(columns.empty() || std::ssize(columns) == width, "a specification needs one name for each column");
  require_distinct(columns, "column");
  require(is_positive(gamma), "a specification's gamma must be positive");
  require(std::ssize(scale) == width && std::all_of(scale.begin(), scale.end(), is_positive),
          "a specification needs a positive scale for each column");
  require(std::ssize(deviation) == width && std::all_of(deviation.begin(), deviation.end(), is_nonnegative),
          "a specification needs a deviation for each column, and none negative");
  require(support.empty() || (std::ssize(support) == points.rows() &&
                              *std::min_element(support.begin(), support.end()) >= 0 &&
                              *std::max_element(support.begin(), support.end()) > 0),
          "a specification's support needs a count of rows for each point");
  require(spread.empty() ||
              (std::ssize(spread) == width && std::all_of(spread.begin(), spread.end(), is_nonnegative)),
          "a specification's spread needs a value for each column, and none negative");
  require(breadth.empty() || (std::ssize(breadth) == points.rows() &&
                              std::all_of(breadth.begin(), breadth.end(), is_nonnegative)),
          "a specification's breadth needs a value for each point, and none negative");
  require_finite<double>(spread, "the spreads");
  require_finite<double>(deviation, "the deviations");
  require_distinct(categories, "category");
  require_finite<double>(points, "the points", columns);
  require_finite<double>(weights, "the weights");
  require(std::any_of(weights.begin(), weights.end(), is_positive),
          "a specification needs a positive weight");
}

Spec with_columns(const Spec& spec, std::span<const std::string> columns) {
  spec.validate();
  const auto places = match_columns(columns, spec.columns);
  const auto category = match_categories(columns, spec.categories);
  Spec result = spec;
  result.columns.assign(columns.begin(), columns.end());
  result.points = Matrix(spec.points.rows(), std::ssize(columns));
  result.scale.assign(columns.size(), 1);
  result.deviation.assign(columns.size(), 0);
  result.spread.assign(spec.spread.empty() ? 0 : columns.size(), 0);
  for (Index j = 0; j < std::ssize(columns); ++j) {
    if (places[j] < 0 && category[j] < 0)
      throw DataError(fmt::format("the specification has no column '{}'", columns[j]));
    if (places[j] < 0) continue;
    result.scale[j] = spec.scale[places[j]];
    result.deviation[j] = spec.deviation[places[j]];
    if (!spec.spread.empty()) result.spread[j] = spec.spread[places[j]];
    for (Index i = 0; i < spec.points.rows(); ++i) result.points(i, j) = spec.points(i, places[j]);
  }
  return result;
}

Comparison compare(const Context& context, const Spec& first, const Spec& second, Kernels kernels) {
  first.validate();
  second.validate();
  if (first.columns.empty() || second.columns.empty())
    return compare_in_order(context, first, second, kernels);
  const auto columns = joint_columns(first, second);
  return compare_in_order(context, with_columns(first, columns), with_columns(second, columns), kernels);
}

}  // namespace hetra::learnware
