// The noise about each domain's own regression. domain_tasks.hpp says how tasks work.
#pragma once

#include "shared/domain_tasks.hpp"

namespace hetra::backend {

/// From a Gram matrix of [X Z y] to what Z leaves unexplained of e = y - X beta: its sum of squares, the rank
/// of Z, X'e for each global term, and then each global term's own unexplained sum of squares.
struct WithinResiduals {
  int p;
  int q;
  const double* residual;  ///< c weights that turn [X Z y] into e

  [[nodiscard]] HETRA_HOST_DEVICE int width() const { return p + q + 1; }
  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    return {0, triangle(width()), q * width() + q + width(), 2 + 2 * p};
  }

  /// Leaves U in `work`, then U residual, and then the unexplained part's products with all c columns.
  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void project(const Team& team, const Value* gram, Value* work) const {
    const int c = width();
    Value* explained = work + q * c;
    Value* products = explained + q;
    ReduceGram{p, q}.run<Math>(team, 0, gram + triangle(p), work, work);
    team.each(q, [&](int i) { explained[i] = dot<Value>(work + i * c, residual, c); });
    team.wait();
    team.each(c, [&](int j) {
      Value rest = dot<Value>(gram + triangle(j), residual, j + 1);
      for (int i = j + 1; i < c; ++i) rest += gram[triangle(i) + j] * residual[i];
      for (int i = 0; i < q; ++i) rest -= work[i * c + j] * explained[i];
      products[j] = rest;
    });
    team.wait();
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* gram, Value* work,
                             Value* out) const {
    const int c = width();
    const Value* products = work + (q * c + q);
    project<Math>(team, gram, work);
    team.each(1, [&](int /*one*/) {
      out[0] = dot<Value>(products, residual, c);
      out[1] = rank_of<Math>(work, p, q);
    });
    team.each(p, [&](int j) {
      Value rest = gram[triangle(j) + j];
      for (int i = 0; i < q; ++i) rest -= work[i * c + j] * work[i * c + j];
      out[2 + j] = products[j];
      out[2 + p + j] = Math::if_greater(rest, kRankTolerance * gram[triangle(j) + j], rest, Value(0.0));
    });
  }
};

/// Makes AR(1) noise independent. The task's "domain" is a row, which holds the time until the next and then
/// its values. It reads on into that next row, and writes (next - a this) / sqrt(1 - a^2), where a is the
/// correlation across the gap. An infinite gap starts another domain.
struct Decorrelate {
  int values;
  double decay;  ///< a = exp(-decay gap)

  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const { return {0, 2 * (values + 1), 0, values}; }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* rows, Value* /*work*/,
                             Value* out) const {
    // Past exp(-40) a correlation is under the rounding of a double.
    const Value far(40.0);
    const Value span = decay * rows[0];
    const Value a =
        Math::if_greater(far, span, Math::exp(-Math::if_greater(far, span, span, far)), Value(0.0));
    const Value rest = 1.0 - a * a;
    const Value least(kLeastInnovation);
    const Value scale = 1.0 / Math::sqrt(Math::if_greater(rest, least, rest, least));
    team.each(values, [&](int j) { out[j] = (rows[values + 2 + j] - a * rows[1 + j]) * scale; });
  }

  /// Of 1 - a^2, so that two rows at almost one time cannot swamp the sums of all others.
  static constexpr double kLeastInnovation = 1e-8;
};

}  // namespace hetra::backend
