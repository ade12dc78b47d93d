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

/// A task of a grid, domains x q: from U to the reduced form of [Z e] alone, where e = y - X beta - Z centre.
struct SubtractMeans {
  int p;
  int q;
  const double* reduced;
  const double* residual;  ///< c weights that turn [X Z y] into y - X beta
  const double* centres;   ///< a row for each domain, or for each number in `centre_of` if that is not null
  const Index* centre_of;
  double* out;

  HETRA_HOST_DEVICE void operator()(Index domain, Index i) const {
    const int c = p + q + 1;
    const double* u = reduced + (domain * q + i) * c;
    double* own = out + (domain * q + i) * (q + 1);
    for (int k = 0; k < q; ++k) own[k] = u[p + k];
    own[q] = dot<double>(u, residual, c) -
             dot<double>(own, centres + (centre_of != nullptr ? centre_of[domain] : domain) * q, q);
  }
};

/// From that form to the predicted effects G Z'W e, and what the rows take from their variances, the diagonal
/// of G Z'W Z G. Both are in other columns, to which T leads.
struct PredictEffects {
  Whitening whitening;    ///< with p = 0
  const double* carried;  ///< T G

  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    const int q = whitening.q;
    return {0, q * (q + 1), whitening.scratch() + q * (q + 1), 2 * q};
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* u, Value* work,
                             Value* out) const {
    const int q = whitening.q;
    const Value* v = work + whitening.scratch();
    whitening.whiten<Math>(team, u, work);
    team.each(q, [&](int k) {
      Value effect(0.0);
      Value learnt(0.0);
      for (int i = 0; i < q; ++i) {
        Value entry(0.0);
        for (int j = 0; j < q; ++j) entry += v[j * q + i] * carried[k * q + j];
        effect += entry * v[q * q + i];
        learnt += entry * entry;
      }
      out[k] = effect;
      out[q + k] = learnt;
    });
  }
};

}  // namespace hetra::backend
