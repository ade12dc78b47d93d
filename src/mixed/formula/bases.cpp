#include "mixed/formula/bases.hpp"

#include <fmt/format.h>

#include <Eigen/Core>
#include <Eigen/Householder>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "hetra/error.hpp"
#include "support/packet.hpp"

namespace hetra::io {
namespace {

using Eigen::VectorXd;

constexpr Index kHighestDegree = 25;
constexpr Index kMostSplineColumns = 200;

/// R's default, of type 7.
double quantile(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - std::floor(place));
}

/// All B-splines of this degree, or a derivative of them, by the recurrence of Cox and de Boor. `knots` has
/// the two boundary knots and those between. Past a boundary the last piece goes on.
VectorXd b_splines(std::span<const double> knots, Index degree, double x, Index derivative = 0) {
  const Index pieces = std::ssize(knots) - 1;
  const auto knot = [&](Index k) { return knots[std::clamp<Index>(k - degree, 0, pieces)]; };
  Index piece = std::upper_bound(knots.begin() + 1, knots.end() - 1, x) - knots.begin() - 1;
  while (piece > 0 && knots[piece] == knots[piece + 1]) --piece;
  VectorXd values = VectorXd::Unit(pieces + degree + 1, piece + degree);
  for (Index d = 1; d <= degree; ++d) {
    const bool is_derived = d > degree - derivative;
    for (Index k = piece + degree - d; k <= piece + degree; ++k) {
      const auto share = [&](Index first, double numerator) {
        const double span = knot(first + d) - knot(first);
        return span > 0 ? values[first] * numerator / span : 0;
      };
      values[k] = share(k, is_derived ? static_cast<double>(d) : x - knot(k)) +
                  share(k + 1, is_derived ? -static_cast<double>(d) : knot(k + d + 1) - x);
    }
  }
  return values.head(pieces + degree);
}

}  // namespace

bool Basis::suits(const Expression& call) {
  return std::ranges::any_of(std::array{"poly", "ns", "bs", "scale", "mean", "sd", "median"},
                             [&](const char* name) { return call.calls(name); });
}

Basis::Basis(const Expression& call) : call_(call) {
  if (is_spline()) {
    take_spline();
  } else if (call.calls("scale")) {
    take_scale();
  } else if (call.calls("poly")) {
    const Arguments arguments(call, {"x", "degree", "raw", "simple"});
    value_ = &arguments.first();
    columns_ = degree_ = arguments.whole("degree", 1, kHighestDegree).value_or(1);
    is_raw_ = arguments.flag("raw");
  } else {
    value_ = &Arguments(call, {"x", "na.rm"}).first();
  }
}

void Basis::take_spline() {
  const bool is_natural = call_.calls("ns");
  const Arguments arguments =
      is_natural ? Arguments(call_, {"x", "df", "knots", "intercept", "Boundary.knots"})
                 : Arguments(call_, {"x", "df", "knots", "degree", "intercept", "Boundary.knots"});
  value_ = &arguments.first();
  degree_ = arguments.whole("degree", 1, kHighestDegree).value_or(3);
  has_intercept_ = arguments.flag("intercept");
  knots_ = arguments.numbers("knots");
  boundary_ = arguments.numbers("Boundary.knots");
  std::ranges::sort(knots_);
  if (std::ssize(knots_) > kMostSplineColumns)
    throw FormulaFault{call_.at, fmt::format("a spline may have at most {} knots", kMostSplineColumns)};
  if (!boundary_.empty() && (boundary_.size() != 2 || boundary_[0] >= boundary_[1]))
    throw FormulaFault{call_.at, "Boundary.knots are two rising numbers"};
  const Index without_knots = (is_natural ? 1 : degree_) + static_cast<Index>(has_intercept_);
  inner_knots_ =
      knots_.empty()
          ? arguments.whole("df", without_knots, kMostSplineColumns).value_or(without_knots) - without_knots
          : std::ssize(knots_);
  columns_ = without_knots + inner_knots_;
}

void Basis::take_scale() {
  const Arguments arguments(call_, {"x", "center", "scale"});
  value_ = &arguments.first();
  const auto given = [&](std::string_view name, double if_false) -> std::optional<double> {
    if (const auto is_wanted = arguments.truth(name))
      return *is_wanted ? std::nullopt : std::optional(if_false);
    const auto numbers = arguments.numbers(name);
    if (numbers.size() > 1)
      throw FormulaFault{call_.at, fmt::format("{} is TRUE, FALSE or one number", name)};
    return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
  };
  centre_ = given("center", 0);
  divisor_ = given("scale", 1);
}

Index Basis::constants() const {
  if (is_spline()) return boundary_.empty() || std::ssize(knots_) < inner_knots_ ? inner_knots_ + 2 : 0;
  if (call_.calls("median")) return 1;
  return is_raw_ || (centre_ && divisor_) ? 0 : 2 * degree_ + 1;
}

// Orthonormal polynomials follow b_(k+1) p_(k+1) = (x - a_k) p_k - b_k p_(k-1), with p_0 = 1 / b_0. The
// constants are b_0, a_0, b_1, a_1, ... Those of degree 1 give the count, the mean and the deviation.
std::vector<double> Basis::recurrence(Communicator& ranks, const std::vector<double>& x) const {
  const auto total = [&](double own) {
    ranks.sum(std::span(&own, 1));
    return own;
  };
  std::vector<double> found{std::sqrt(total(static_cast<double>(x.size())))};
  std::vector<double> before(x.size());
  std::vector<double> last(x.size(), 1 / found[0]);
  for (Index k = 0; k < degree_; ++k) {
    double centre = 0;
    for (std::size_t i = 0; i < x.size(); ++i) centre += x[i] * last[i] * last[i];
    centre = total(centre);
    for (std::size_t i = 0; i < x.size(); ++i)
      before[i] = (x[i] - centre) * last[i] - found.back() * before[i];
    std::swap(before, last);
    const double norm = std::sqrt(total(std::inner_product(last.begin(), last.end(), last.begin(), 0.0)));
    // With too few distinct values only rounding is left.
    if (!(norm > 1e-12 * std::abs(centre) + (k > 0 ? 1e-7 * found[2] : 0)) || !std::isfinite(norm))
      throw DataError(fmt::format("{} needs at least {} distinct values", to_text(call_), degree_ + 1));
    for (double& value : last) value /= norm;
    found.insert(found.end(), {centre, norm});
  }
  return found;
}

std::vector<double> Basis::fit(Communicator& ranks, std::vector<double> x) const {
  std::erase_if(x, [](double value) { return std::isnan(value); });
  if (!is_spline() && !call_.calls("median")) return recurrence(ranks, x);
  if (!boundary_.empty())
    std::erase_if(x, [&](double value) { return value < boundary_[0] || value > boundary_[1]; });
  x = joined(ranks, x);
  std::ranges::sort(x);
  if (x.empty() || x.front() == x.back())
    throw DataError(fmt::format("{} needs at least 2 distinct values", to_text(call_)));
  if (!is_spline()) return {quantile(x, 0.5)};
  std::vector<double> found{boundary_.empty() ? x.front() : boundary_[0]};
  for (Index k = 0; k < inner_knots_; ++k)
    found.push_back(knots_.empty()
                        ? quantile(x, static_cast<double>(k + 1) / static_cast<double>(inner_knots_ + 1))
                        : knots_[k]);
  found.push_back(boundary_.empty() ? x.back() : boundary_[1]);
  if (inner_knots_ > 0 && (found[1] <= found.front() || found[inner_knots_] >= found.back()))
    throw DataError(fmt::format("the knots of {} must lie between {} and {}; use fewer, or give them",
                                to_text(call_), found.front(), found.back()));
  return found;
}

double Basis::scaled(std::span<const double> constants, double x) const {
  if (call_.calls("median")) return constants[0];
  if (constants.empty()) return (x - centre_.value_or(0)) / divisor_.value_or(1);
  const double mean = constants[1];
  if (call_.calls("mean")) return mean;
  // R's deviation is about the centre that is used.
  const double centre = centre_.value_or(mean);
  const double deviation =
      std::hypot(constants[2], mean - centre) * constants[0] / std::sqrt(constants[0] * constants[0] - 1);
  return call_.calls("sd") ? deviation : (x - centre) / divisor_.value_or(deviation);
}

// A natural spline is straight past its boundary knots, and so has no curvature at them. R's basis of such
// splines is what two Householder reflections of those conditions leave.
void Basis::evaluate_spline(std::span<const double> constants, double x, std::span<double> out) const {
  std::vector<double> given;
  if (constants.empty()) {
    given = knots_;
    given.insert(given.begin(), boundary_[0]);
    given.push_back(boundary_[1]);
  }
  const std::span<const double> knots = constants.empty() ? given : constants;
  Eigen::Map<VectorXd> row(out.data(), columns_);
  if (call_.calls("bs")) {
    row = b_splines(knots, degree_, x).tail(columns_);
    return;
  }
  const double inside = std::clamp(x, knots.front(), knots.back());
  Eigen::MatrixXd all(columns_ + 2, 3);
  all << b_splines(knots, 3, knots.front(), 2).tail(all.rows()),
      b_splines(knots, 3, knots.back(), 2).tail(all.rows()),
      (b_splines(knots, 3, inside) + (x - inside) * b_splines(knots, 3, inside, 1)).tail(all.rows());
  for (Index k = 0; k < 2; ++k) {
    VectorXd essential;
    double tau = 0;
    double beta = 0;
    std::array<double, 3> scratch{};
    all.col(k).tail(all.rows() - k).makeHouseholder(essential, tau, beta);
    all.bottomRows(all.rows() - k).applyHouseholderOnTheLeft(essential, tau, scratch.data());
  }
  row = all.col(2).tail(columns_);
}

void Basis::evaluate(std::span<const double> constants, double x, std::span<double> out) const {
  if (is_spline()) return evaluate_spline(constants, x, out);
  if (is_value()) {
    out[0] = scaled(constants, x);
    return;
  }
  double before = 0;
  double last = is_raw_ ? 1 : 1 / constants[0];
  for (Index k = 0; k < degree_; ++k) {
    out[k] = is_raw_ ? x * last
                     : ((x - constants[2 * k + 1]) * last - constants[2 * k] * before) / constants[2 * k + 2];
    before = std::exchange(last, out[k]);
  }
}

}  // namespace hetra::io
