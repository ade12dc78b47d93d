// The first and second derivatives of the mixture's log-likelihood, by Louis's identity (1982). With a
// domain's probability r, score g and information I in each component, and m = sum r g, its observed
// information is
//   sum r (I - g g') + m m'.
//
// A component's own parameters are beta, its centre, q variances along given directions v, and its log share.
// Put F = [V_x, V_z, V_z v] and the whitened residual e in units of the noise, t = F'e and H = F'F. Then
//   a_j = t_j for a coefficient and t_j^2 / 2 for a variance,    k_j = 1 or t_j likewise,
//   g_j = w a_j, less H_jj / 2 for a variance,
//   I_jl = w k_j k_l H_jl - 2 w^2 a_j a_l / (nu + rank), less H_jl^2 / 2 for two variances,
// where w is the weight of the tails. What Z does not explain adds to beta's score; the caller adds its
// information, which is the same in all components.
//
// Under the Laplace approximation a domain's rows are reweighted about each component's own mode. It then has
// a record for each: the Gram matrix of those rows, the shift t of its standard effects (likelihood.hpp), and
// its deviance. The formulas above give that likelihood's score too, but for t_j^2 / 8 in a log variance.
#pragma once

#include "shared/mixture_tasks.hpp"
#include "shared/residual_tasks.hpp"

namespace hetra::backend {

/// From a Gram matrix. Adds the log-likelihood of the part that Z explains, m, the lower triangle of m m',
/// and for each component that of r (I - g g'). In m come beta, the variances, and each component's centre
/// and log share.
struct MixtureInformation {
  WithinResiduals within;
  const double* ratio;       ///< G, q x q
  const double* directions;  ///< q x q, as rows
  int count;
  const double* components;  ///< for each its centre and its log share
  Tails tails;
  double precision;                   ///< one over the noise variance
  const double* variances = nullptr;  ///< along the directions; only under the Laplace approximation

  [[nodiscard]] HETRA_HOST_DEVICE int record() const { return within.shape().inputs + within.q + 1; }
  [[nodiscard]] HETRA_HOST_DEVICE int parameters() const {
    return within.p + within.q + count * (within.q + 1);
  }
  [[nodiscard]] HETRA_HOST_DEVICE int own_parameters() const { return within.p + 2 * within.q + 1; }
  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    const int q = within.q;
    const int n = own_parameters();
    const int scratch = within.shape().scratch + triangle(q) + q + q * (within.width() + q) +
                        triangle(n - 1) + count * (q + 2) + 3 * n + parameters();
    return {0, variances != nullptr ? count * record() : within.shape().inputs, scratch,
            1 + parameters() + triangle(parameters()) + count * triangle(n)};
  }

  /// Where a component's own parameter stands in m.
  [[nodiscard]] HETRA_HOST_DEVICE int place(int component, int own) const {
    const int p = within.p;
    const int q = within.q;
    if (own < p) return own;
    if (own >= p + q && own < p + 2 * q) return own - q;
    return p + q + component * (q + 1) + (own < p + q ? own - p : q);
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* gram, Value* work,
                             Value* sums) const {
    const int p = within.p;
    const int q = within.q;
    const int c = within.width();
    const int n = own_parameters();
    const Whitening whitening{p, q, ratio};
    const Value* unexplained = work + (q * c + q);
    Value* factor = work + within.shape().scratch;
    Value* f = factor + whitening.scratch();  // F's columns, and then the whitened y - X beta
    Value* h = f + q * (c + q);
    Value* errors = h + triangle(n - 1);
    Value* posterior = errors + count * q;
    Value* distances = posterior + count;
    Value* own = distances + count;
    Value* mean = own + 3 * n;

    const bool is_laplace = variances != nullptr;
    Value log_determinant(0.0);
    Value rank(0.0);
    const auto whiten_domain = [&](const Value* own_gram) {
      within.project<Math>(team, own_gram, work);
      log_determinant = whiten<Math>(team, work, factor, f);
      rank = rank_of<Math>(work, p, q);
      team.each_lower(
          n - 1, [&](int i, int j) { h[triangle(i) + j] = precision * dot<Value>(f + i * q, f + j * q, q); });
      team.each_cell(count, q, [&](int s, int i) {
        Value error = f[(n - 1) * q + i];
        for (int k = 0; k < q; ++k) error -= f[(p + k) * q + i] * components[s * (q + 1) + k];
        errors[s * q + i] = error;
      });
      team.wait();
    };
    team.each(parameters(), [&](int j) { mean[j] = Value(0.0); });
    whiten_domain(gram);
    team.each(count, [&](int s) {
      distances[s] = is_laplace ? gram[(s + 1) * record() - 1]
                                : Value(precision * dot<Value>(errors + s * q, errors + s * q, q));
      posterior[s] = components[s * (q + 1) + q] + tails.log_kernel<Math>(distances[s], rank);
    });
    team.wait();
    const Value log_likelihood =
        normalise<Math>(team, posterior, count) - (is_laplace ? 0 : 0.5) * log_determinant;
    Value trace(0.0);
    for (int j = 0; j < c; ++j) trace += gram[triangle(j) + j];
    const Value one = Math::if_greater(trace, Value(0.0), Value(1.0), Value(0.0));

    Value* products = sums + (1 + parameters());
    for (int s = 0; s < count; ++s) {
      if (is_laplace && s > 0) whiten_domain(gram + s * record());
      const Component<Value> component{errors + s * q,
                                       is_laplace ? gram + (s * record() + triangle(c)) : nullptr,
                                       one * posterior[s], tails.weight(distances[s], rank), rank};
      add_component(team, component, f, h, unexplained, own,
                    products + (triangle(parameters()) + s * triangle(n)));
      team.each(n, [&](int j) { mean[place(s, j)] += component.probability * own[j]; });
      team.wait();
    }
    team.each(1, [&](int /*one*/) { sums[0] += one * log_likelihood; });
    team.each(parameters(), [&](int j) { sums[1 + j] += mean[j]; });
    team.each_lower(parameters(), [&](int i, int j) { products[triangle(i) + j] += mean[i] * mean[j]; });
  }

 private:
  template <class Value>
  struct Component {
    const Value *error, *shift;
    Value probability, weight, rank;
  };

  /// `u` is what `WithinResiduals::project` left. Returns log|L L'|.
  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE Value whiten(const Team& team, const Value* u, Value* factor, Value* f) const {
    const int p = within.p;
    const int q = within.q;
    const int c = within.width();
    const Whitening whitening{p, q, ratio};
    const Value log_determinant = whitening.factor<Math>(team, u, factor);
    const auto entry = [&](int i, int j) -> Value {
      if (j < p + q) return u[i * c + j];
      if (j == p + 2 * q) return u[q * c + i];
      return dot<Value>(u + (i * c + p), directions + (j - p - q) * q, q);
    };
    whitening.solve(team, factor, c + q, entry, f);
    return log_determinant;
  }

  /// Leaves g at the start of `own`.
  template <class Team, class Value>
  HETRA_HOST_DEVICE void add_component(const Team& team, const Component<Value>& component, const Value* f,
                                       const Value* h, const Value* unexplained, Value* own,
                                       Value* sums) const {
    const int q = within.q;
    const int n = own_parameters();
    const int coefficients = within.p + q;
    Value* g = own;
    Value* a = g + n;
    Value* k = a + n;
    team.each(n - 1, [&](int j) {
      const Value t = precision * dot<Value>(f + j * q, component.error, q);
      k[j] = j < coefficients ? Value(1.0) : t;
      a[j] = j < coefficients ? t : Value(0.5 * t * t);
      g[j] = component.weight * a[j];
      if (j < within.p) g[j] += precision * unexplained[j];
      if (j < coefficients) return;
      g[j] -= 0.5 * h[triangle(j) + j];
      if (variances == nullptr) return;
      const Value& shift = component.shift[j - coefficients];
      g[j] -= 0.125 / variances[j - coefficients] * shift * shift;
    });
    team.each(1, [&](int /*one*/) { g[n - 1] = Value(1.0); });
    team.wait();
    Value bend(0.0);
    if (tails.degrees_of_freedom > 0)
      bend = 2.0 * component.weight * component.weight / (tails.degrees_of_freedom + component.rank);
    team.each_lower(n, [&](int i, int j) {
      Value entry = -g[i] * g[j];
      if (i < n - 1) {
        const Value& product = h[triangle(i) + j];
        entry += component.weight * k[i] * k[j] * product - bend * a[i] * a[j];
        if (j >= coefficients) entry -= 0.5 * product * product;
      }
      sums[triangle(i) + j] += component.probability * entry;
    });
  }
};

}  // namespace hetra::backend
