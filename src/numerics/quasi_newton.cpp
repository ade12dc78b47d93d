// This uses liblbfgs, though it is old. NLopt reaches equally good optima in about as many evaluations, but
// it limits evaluations and not steps, and it would move every specification's points.
#include "numerics/quasi_newton.hpp"

#include <lbfgs.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <memory>
#include <new>
#include <numeric>

namespace hetra {
namespace {

struct Search {
  const Differentiable& function;
  double tolerance;
  Minimum best;
  std::exception_ptr failure;  ///< exceptions must not pass through the C library
  bool has_arrived = false;
};

double evaluate(void* self, const double* x, double* gradient, int padded, double /*step*/) {
  auto& search = *static_cast<Search*>(self);
  const std::size_t size = search.best.x.size();
  std::fill_n(gradient, padded, 0.0);
  if (search.failure) return search.best.value;
  try {
    const double value = search.function({x, size}, {gradient, size});
    Minimum& best = search.best;
    if (best.path.empty()) best.path.push_back(value);
    if (value < best.value) {
      best.x.assign(x, x + size);
      best.value = value;
      best.gradient_norm = std::sqrt(std::inner_product(gradient, gradient + size, gradient, 0.0));
    }
    if (std::isfinite(value)) return value;
  } catch (...) {
    search.failure = std::current_exception();
  }
  std::fill_n(gradient, padded, 0.0);
  // Makes the line search step back, where infinity would spoil its interpolation.
  return 1e100;
}

int should_stop(void* self, const double* /*x*/, const double* /*gradient*/, double /*value*/,
                double /*x_norm*/, double gradient_norm, double /*step*/, int /*size*/, int /*iteration*/,
                int /*evaluations*/) {
  auto& search = *static_cast<Search*>(self);
  search.best.path.push_back(search.best.value);
  search.has_arrived = gradient_norm < search.tolerance;
  return static_cast<int>(search.failure || search.has_arrived);
}

}  // namespace

Minimum minimise(const Differentiable& function, std::vector<double> start, double tolerance,
                 int iterations) {
  // Builds of the library with SSE need aligned variables, in multiples of 16.
  const int padded = static_cast<int>((start.size() + 15) / 16 * 16);
  const std::unique_ptr<double, decltype(&lbfgs_free)> x(lbfgs_malloc(padded), lbfgs_free);
  if (!x) throw std::bad_alloc();
  std::fill(std::copy(start.begin(), start.end(), x.get()), x.get() + padded, 0.0);
  lbfgs_parameter_t settings;
  lbfgs_parameter_init(&settings);
  // A long memory costs little beside an evaluation, which is a pass over the data.
  settings.m = 30;
  settings.epsilon = 0;
  settings.max_iterations = iterations;
  // A search that needs more trials than this is lost in the rounding.
  settings.max_linesearch = 12;
  Search search{function, tolerance, {std::move(start), HUGE_VAL, HUGE_VAL}, nullptr};
  search.best.path.reserve(iterations + 2);  // so that `should_stop` cannot throw
  const int status = lbfgs(padded, x.get(), nullptr, evaluate, should_stop, &search, &settings);
  if (search.failure) std::rethrow_exception(search.failure);
  if (status == LBFGSERR_OUTOFMEMORY) throw std::bad_alloc();
  if (!search.has_arrived && !(search.best.gradient_norm < tolerance))
    search.best.stop =
        status == LBFGSERR_MAXIMUMITERATION ? Minimum::Stop::IterationLimit : Minimum::Stop::LineSearch;
  return std::move(search.best);
}

}  // namespace hetra
