// Small matrix algebra on each of many domains, written once for both back ends.
//
// A task reads one row of numbers for a domain. `Value` is one number on the device, and a vector with
// one domain to a lane on the CPU, so tasks have no branch on the data. A row of zeros must add nothing to a
// sum. team.hpp says how a GPU's threads share one domain; a task need not wait at its end.
//
// A Gram matrix of [X Z y] comes as its lower triangle, row by row.
//
// A domain's rows are reduced to U, q x c with c = p + q + 1, where U_z is the upper Cholesky factor of Z'Z
// and U_z'U = Z'[X Z y]. With G the effects' covariance over the noise variance, and I + U_z G U_z' = L L',
//   [X Z y]' (I + Z G Z')^-1 [X Z y] = (the part that Z does not explain) + V'V,   V = L^-1 U.
// This needs no rank condition on Z or G, and subtracts nothing however large G is.
#pragma once

#include "shared/pairs.hpp"
#include "shared/rank.hpp"
#include "shared/team.hpp"

namespace hetra::backend {

/// A task reads entries [first_input, first_input + inputs) of a domain's row.
struct TaskShape {
  int first_input;
  int inputs;
  int scratch;
  int outputs;

  [[nodiscard]] HETRA_HOST_DEVICE int cells() const { return outputs + inputs + scratch; }
};

template <class Value, class Left, class Right>
HETRA_HOST_DEVICE Value dot(Left left, Right right, int count) {
  // Two sums, because one would wait on the latency of each multiply-add.
  Value even(0.0);
  Value odd(0.0);
  int k = 0;
  for (; k + 1 < count; k += 2) {
    even += left[k] * right[k];
    odd += left[k + 1] * right[k + 1];
  }
  if (k < count) even += left[k] * right[k];
  return even + odd;
}

/// From a Gram matrix of [X Z y] to U. A dependent column of Z gives a row of zeros.
struct ReduceGram {
  int p;
  int q;

  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    const int c = p + q + 1;
    return {triangle(p), triangle(c) - triangle(p), 0, q * c};
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* gram, Value* /*work*/,
                             Value* u) const {
    const int c = p + q + 1;
    const auto entry = [&](int k, int column) -> const Value& {
      return gram[symmetric(p + k, column) - triangle(p)];
    };
    for (int k = 0; k < q; ++k) {
      team.each(c, [&](int column) {
        Value rest = entry(k, column);
        for (int j = 0; j < k; ++j) rest -= u[j * c + p + k] * u[j * c + column];
        u[k * c + column] = rest;
      });
      team.wait();
      const Value pivot = u[k * c + p + k];
      const Value least = kRankTolerance * entry(k, p + k);
      const Value root = Math::sqrt(Math::if_greater(pivot, least, pivot, Value(1.0)));
      const Value scale = Math::if_greater(pivot, least, 1.0 / root, Value(0.0));
      team.wait();
      team.each(c, [&](int column) {
        u[k * c + column] *= scale;
        if (column >= p && column < p + k) u[k * c + column] = Value(0.0);
      });
      team.wait();
    }
  }
};

/// Of Z, from U.
template <class Math, class Value>
HETRA_HOST_DEVICE Value rank_of(const Value* u, int p, int q) {
  Value rank(0.0);
  for (int k = 0; k < q; ++k)
    rank += Math::if_greater(u[k * (p + q + 1) + p + k], Value(0.0), Value(1.0), Value(0.0));
  return rank;
}

/// The step from U to V that the next three tasks share.
struct Whitening {
  int p;
  int q;
  const double* ratio;  ///< G, q x q

  [[nodiscard]] HETRA_HOST_DEVICE int width() const { return p + q + 1; }
  [[nodiscard]] HETRA_HOST_DEVICE int scratch() const { return triangle(q) + q; }

  /// Leaves in `work` the part of L below its diagonal and then the diagonal's inverse, and returns log|L
  /// L'|. It overwrites the q^2 cells that follow those.
  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE Value factor(const Team& team, const Value* u, Value* work) const {
    Value* weighted = work + scratch();  // U_z G
    team.each_cell(q, q, [&](int i, int k) {
      weighted[i * q + k] = dot<Value>(u + (i * width() + p + i), ratio + (k * q + i), q - i);
    });
    team.wait();
    team.each_lower(q, [&](int i, int j) {
      work[triangle(i) + j] = dot<Value>(weighted + (i * q + j), u + (j * width() + p + j), q - j);
    });
    team.wait();
    Value log_determinant(0.0);
    Value product(1.0);
    for (int j = 0; j < q; ++j) {
      const Value* top = work + triangle(j);
      const Value entry = top[j] - dot<Value>(top, top, j);
      const Value pivot = 1.0 + Math::if_greater(entry, Value(0.0), entry, Value(0.0));
      const Value inverse = 1.0 / Math::sqrt(pivot);
      team.each(1, [&](int /*one*/) { work[triangle(q) + j] = inverse; });
      team.each(q - 1 - j, [&](int below) {
        Value* row = work + triangle(j + 1 + below);
        row[j] = (row[j] - dot<Value>(row, top, j)) * inverse;
      });
      team.wait();
      // One logarithm serves four pivots, whose product cannot overflow.
      product *= pivot;
      if (j % 4 == 3 || j == q - 1) {
        log_determinant += Math::log(product);
        product = Value(1.0);
      }
    }
    return log_determinant;
  }

  /// Writes L^-1 B, one column after another, for the `count` columns of B whose entries are entry(i, j).
  template <class Team, class Value, class Entry>
  HETRA_HOST_DEVICE void solve(const Team& team, const Value* work, int count, const Entry& entry,
                               Value* v) const {
    team.down_columns(q, count, [&](int i, int j) {
      v[j * q + i] = (entry(i, j) - dot<Value>(work + triangle(i), v + j * q, i)) * work[triangle(q) + i];
    });
    team.wait();
  }

  /// Writes V's columns behind the factor in `work`, and returns log|L L'|.
  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE Value whiten(const Team& team, const Value* u, Value* work) const {
    const Value log_determinant = factor<Math>(team, u, work);
    const auto entry = [&](int i, int j) -> const Value& { return u[i * width() + j]; };
    solve(team, work, width(), entry, work + scratch());
    return log_determinant;
  }
};

/// Adds the lower triangle of V'V, and then log|L L'|.
struct WeightedGram {
  Whitening whitening;

  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    const int size = whitening.q * whitening.width();
    return {0, size, whitening.scratch() + size, triangle(whitening.width()) + 1};
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* u, Value* work,
                             Value* sums) const {
    const int q = whitening.q;
    const int c = whitening.width();
    const Value* v = work + whitening.scratch();
    const Value log_determinant = whitening.whiten<Math>(team, u, work);
    team.each(1, [&](int /*one*/) { sums[triangle(c)] += log_determinant; });
    team.each_lower(c, [&](int i, int j) { sums[triangle(i) + j] += dot<Value>(v + i * q, v + j * q, q); });
  }
};

/// Adds the lower triangle of H Q H', where H = V_z'V and each segment has its own symmetric Q.
struct ScoreSpread {
  Whitening whitening;
  const double* middle;  ///< Q: segments x c x c

  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    const int size = whitening.q * whitening.width();
    return {0, size, whitening.scratch() + 2 * size, triangle(whitening.q)};
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index segment, const Value* u, Value* work,
                             Value* sums) const {
    const int q = whitening.q;
    const int c = whitening.width();
    Value* v = work + whitening.scratch();
    Value* h = v + q * c;
    whitening.whiten<Math>(team, u, work);
    team.each_cell(q, c,
                   [&](int i, int j) { h[i * c + j] = dot<Value>(v + (whitening.p + i) * q, v + j * q, q); });
    team.wait();
    Value* carried = v;  // H Q, in V's place
    team.each_cell(q, c, [&](int i, int j) {
      carried[i * c + j] = dot<Value>(h + i * c, middle + (segment * c + j) * c, c);
    });
    team.wait();
    team.each_lower(
        q, [&](int i, int j) { sums[triangle(i) + j] += dot<Value>(carried + i * c, h + j * c, c); });
  }
};

/// A domain's squared distance from the centre a is k - 2 b'a + a'A a. Its record holds the lower triangle of
/// A and then b. Behind those, at these places, come k, the number 1, log|L L'| and the rank of Z.
constexpr int kRecordSquares = 0, kRecordOne = 1, kRecordLogDeterminant = 2, kRecordRank = 3;
HETRA_HOST_DEVICE constexpr int likelihood_size(int q) { return record_size(q) + 4; }

/// From U to that record.
struct DomainLikelihood {
  Whitening whitening;
  const double* residual;  ///< c weights that turn [X Z y] into y - X beta
  double precision;        ///< one over the noise variance

  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    const int q = whitening.q;
    return {0, q * whitening.width(), whitening.scratch() + q * q + q, likelihood_size(q)};
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* u, Value* work,
                             Value* record) const {
    const int q = whitening.q;
    const int c = whitening.width();
    // V_z, and then the whitened residual as one more column.
    Value* v = work + whitening.scratch();
    Value* rest = v + q * q;
    team.each(q, [&](int i) { rest[i] = dot<Value>(u + i * c, residual, c); });
    const Value log_determinant = whitening.factor<Math>(team, u, work);
    const auto entry = [&](int i, int j) -> const Value& {
      return j < q ? u[i * c + whitening.p + j] : rest[i];
    };
    whitening.solve(team, work, q + 1, entry, v);
    team.each_lower(
        q, [&](int i, int j) { record[triangle(i) + j] = precision * dot<Value>(v + i * q, v + j * q, q); });
    team.each(q, [&](int i) { record[triangle(q) + i] = precision * dot<Value>(v + i * q, rest, q); });
    team.each(1, [&](int /*one*/) {
      Value* last = record + record_size(q);
      last[kRecordSquares] = precision * dot<Value>(rest, rest, q);
      last[kRecordOne] = Value(1.0);
      last[kRecordLogDeterminant] = log_determinant;
      last[kRecordRank] = rank_of<Math>(u, whitening.p, q);
    });
  }
};

}  // namespace hetra::backend
