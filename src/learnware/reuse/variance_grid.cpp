#include "learnware/reuse/variance_grid.hpp"

#include <algorithm>
#include <set>

#include "numerics/large_algebra.hpp"

namespace hetra::learnware {
namespace {

constexpr double kStepRatio = 7;
// Each step costs 1 of the prior's logarithm, so that small corrections are the likelier. A few rows cannot
// tell an outlier from a pattern, so the second step costs them 1 more, and each later one 2 more. A true
// change of unit gains 10 a step from ten rows. Past so many rows this caution fades, as does the bonus for
// none.
constexpr double kFewRows = 30;

}  // namespace

VarianceGrid::VarianceGrid(const Job& job, std::span<const KernelPart> parts, std::vector<Index> rows,
                           double bonus_for_none)
    : job_(job), parts_(parts), rows_(std::move(rows)), bonus_for_none_(bonus_for_none) {
  for (const KernelPart& part : parts) {
    const Dense own = part.features(rows_, Eigen::all);
    kernels_.push_back(large_product(job, view_of(own), strided(own.transpose())));
    least_.push_back(part.least_step);
  }
}

// The grid is too large to visit, so it climbs along each axis in turn, and then spreads out from the best
// that it has seen.
std::vector<Steps> VarianceGrid::likely_settings(const std::function<double(const Steps&)>& log_posterior,
                                                 std::size_t most) {
  log_posterior_ = log_posterior;
  visit(least_);
  // Where there is little noise, no part pays unless the others are large too.
  for (const int step : {3, 6, 9, 12}) {
    Steps together = least_;
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      if (step <= parts_[k].top_step) together[k] = step;
    }
    visit(together);
  }
  for (Steps start; start != ranked().front();) {
    start = ranked().front();
    for (std::size_t k = 0; k < parts_.size(); ++k) climb(k);
  }
  for (std::set<Steps> spread; seen_.size() < most;) {
    const auto order = ranked();
    const auto next =
        std::ranges::find_if(order, [&](const Steps& steps) { return !spread.contains(steps); });
    if (next == order.end()) break;
    spread.insert(*next);
    visit_neighbours(*next);
  }
  auto order = ranked();
  order.resize(std::min(order.size(), most / 4));
  if (std::ranges::count(order, least_) == 0) order.push_back(least_);
  return order;
}

Steps VarianceGrid::all_at(int step) const {
  Steps steps;
  for (const KernelPart& part : parts_) steps.push_back(std::clamp(step, part.least_step, part.top_step));
  return steps;
}

double VarianceGrid::log_prior(const Steps& steps, const Baseline& baseline) const {
  const double caution = std::min(1.0, kFewRows / static_cast<double>(rows_.size()));
  double total = baseline.log_prior + (baseline.is_usual && steps == least_ ? caution * bonus_for_none_ : 0);
  for (const int step : steps) total -= step + caution * std::max(0, 2 * step - 3);
  return total;
}

Dense VarianceGrid::kernel(const Steps& steps) const {
  Dense sum = Dense::Zero(std::ssize(rows_), std::ssize(rows_));
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    if (steps[k] > 0) sum += variance(steps, k) * kernels_[k];
  }
  return sum;
}

Dense VarianceGrid::design(const Steps& steps) const {
  Dense all(parts_[0].features.rows(), 0);
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    const Index own = width(steps, k);
    all.conservativeResize(Eigen::NoChange, all.cols() + own);
    all.rightCols(own) = std::sqrt(variance(steps, k)) * parts_[k].features.leftCols(own);
  }
  return all;
}

void VarianceGrid::add_duals(const Steps& steps, const Dense& duals, std::vector<Dense>& of_rows) const {
  of_rows.resize(parts_.size(), Dense::Zero(duals.rows(), duals.cols()));
  for (std::size_t k = 0; k < parts_.size(); ++k) of_rows[k] += variance(steps, k) * duals;
}

std::vector<Dense> VarianceGrid::coefficients(std::vector<Dense> of_rows) const {
  for (std::size_t k = 0; k < parts_.size(); ++k)
    of_rows[k] = product(parts_[k].features.transpose(), of_rows[k]);
  return of_rows;
}

std::vector<Dense> VarianceGrid::coefficients(const Steps& steps, const Dense& solution) const {
  std::vector<Dense> all;
  Index first = 0;
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    const Index own = width(steps, k);
    all.emplace_back(Dense::Zero(parts_[k].features.cols(), solution.cols())).topRows(own) =
        std::sqrt(variance(steps, k)) * solution.middleRows(first, own);
    first += own;
  }
  return all;
}

double VarianceGrid::variance(const Steps& steps, std::size_t k) const {
  return steps[k] == 0 ? 0 : parts_[k].first_variance * std::pow(kStepRatio, steps[k] - 1);
}

Index VarianceGrid::width(const Steps& steps, std::size_t k) const {
  return steps[k] == 0 ? 0 : parts_[k].features.cols();
}

double VarianceGrid::visit(const Steps& steps) {
  for (std::size_t k = 0; k < steps.size(); ++k) {
    if (steps[k] < least_[k] || steps[k] > parts_[k].top_step) return -HUGE_VAL;
  }
  if (!seen_.contains(steps)) {
    job_.pulse();
    seen_[steps] = log_posterior_(steps);
  }
  return seen_[steps];
}

// A small variance may not pay where a large one does, so it goes on until the window is left behind.
void VarianceGrid::climb(std::size_t k) {
  Steps steps = ranked().front();
  const int own = steps[k];
  const double start = seen_[steps];
  for (const int direction : {1, -1}) {
    steps[k] = own + direction;
    for (double best = start; visit(steps) > best - kWindow; steps[k] += direction)
      best = std::max(best, seen_[steps]);
  }
  // Less noise raises all variances at once.
  steps = ranked().front();
  for (int& step : steps) step += static_cast<int>(step > 0);
  visit(steps);
}

void VarianceGrid::visit_neighbours(Steps steps) {
  for (int& step : steps) {
    for (const int change : {1, -2}) {
      step += change;
      visit(steps);
    }
    ++step;
  }
}

// Those within the window.
std::vector<Steps> VarianceGrid::ranked() const {
  std::vector<std::pair<double, const Steps*>> order;
  order.reserve(seen_.size());
  for (const auto& [steps, score] : seen_) order.emplace_back(score, &steps);
  std::ranges::stable_sort(order, std::greater(), &decltype(order)::value_type::first);
  std::vector<Steps> kept;
  for (const auto& [score, steps] : order) {
    if (kept.empty() || score > order[0].first - kWindow) kept.push_back(*steps);
  }
  return kept;
}

void throw_unsolvable() {
  throw DataError("the correction from the labelled rows cannot be solved; check them for extreme values");
}

}  // namespace hetra::learnware
