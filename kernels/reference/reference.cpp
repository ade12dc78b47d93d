#include "reference/reference.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hetra::backend::reference {
namespace {

using Real = long double;

struct Matrix {
  Index rows;
  Index columns;
  std::vector<Real> values;

  Matrix(Index row_count, Index column_count)
      : rows(row_count), columns(column_count), values(rows * columns) {}
  explicit Matrix(Rows<const double> source)
      : rows(source.count), columns(source.width), values(source.data, source.data + rows * columns) {}

  Real& operator()(Index i, Index j) { return values[i * columns + j]; }
  Real operator()(Index i, Index j) const { return values[i * columns + j]; }
  [[nodiscard]] std::vector<double> rounded() const { return {values.begin(), values.end()}; }
};

template <class Entry>
Matrix tabulate(Index rows, Index columns, const Entry& entry) {
  Matrix result(rows, columns);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) result(i, j) = entry(i, j);
  }
  return result;
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  return tabulate(a.rows, b.columns, [&](Index i, Index j) {
    Real sum = 0;
    for (Index k = 0; k < a.columns; ++k) sum += a(i, k) * b(k, j);
    return sum;
  });
}

Matrix operator*(Real factor, const Matrix& a) {
  return tabulate(a.rows, a.columns, [&](Index i, Index j) { return factor * a(i, j); });
}

Matrix operator+(const Matrix& a, const Matrix& b) {
  return tabulate(a.rows, a.columns, [&](Index i, Index j) { return a(i, j) + b(i, j); });
}

Matrix operator-(const Matrix& a, const Matrix& b) { return a + -1 * b; }

Matrix transpose(const Matrix& a) {
  return tabulate(a.columns, a.rows, [&](Index i, Index j) { return a(j, i); });
}

Matrix block(const Matrix& a, Index top, Index left, Index rows, Index columns) {
  return tabulate(rows, columns, [&](Index i, Index j) { return a(top + i, left + j); });
}

Matrix positive_part(const Matrix& a) {
  return tabulate(a.rows, a.columns, [&](Index i, Index j) { return std::max<Real>(a(i, j), 0); });
}

Matrix identity(Index order) {
  return tabulate(order, order, [](Index i, Index j) { return i == j ? 1 : 0; });
}

/// Of a positive definite matrix, by row operations on [a I].
Matrix inverse(Matrix a) {
  Matrix result = identity(a.rows);
  for (Index k = 0; k < a.rows; ++k) {
    for (Index i = 0; i < a.rows; ++i) {
      const Real factor = i == k ? 0 : a(i, k) / a(k, k);
      for (Index j = 0; j < a.rows; ++j) {
        a(i, j) -= factor * a(k, j);
        result(i, j) -= factor * result(k, j);
      }
    }
  }
  return tabulate(a.rows, a.rows, [&](Index i, Index j) { return result(i, j) / a(i, i); });
}

Matrix dense(const SparseRows& sparse) {
  const Index order = std::ssize(sparse.offsets) - 1;
  Matrix result(order, order);
  for (Index i = 0; i < order; ++i) {
    for (Index at = sparse.offsets[i]; at < sparse.offsets[i + 1]; ++at)
      result(i, sparse.columns[at]) += sparse.values[at];
  }
  return result;
}

Real distance(const double* x, const double* y, Index width) {
  Real sum = 0;
  for (Index k = 0; k < width; ++k) sum += (Real{x[k]} - y[k]) * (Real{x[k]} - y[k]);
  return sum;
}

Matrix update_concepts(const Matrix& w, const Matrix& v, const Matrix& gram, const Matrix& weights) {
  const Matrix a = transpose(v) * weights * v;
  const Matrix up = positive_part(gram) * w;
  const Matrix down = positive_part(-1 * gram) * w;
  const Matrix b = gram * (weights * v);
  const Matrix p = up * positive_part(a) + down * positive_part(-1 * a);
  const Matrix n = up * positive_part(-1 * a) + down * positive_part(a);
  return tabulate(w.rows, w.columns, [&](Index i, Index j) {
    const Real floored = std::max<Real>(p(i, j), 1e-9);
    return w(i, j) * (b(i, j) + std::sqrt(b(i, j) * b(i, j) + 4 * floored * n(i, j))) / (2 * floored);
  });
}

void append(std::vector<double>& values, const Matrix& more) {
  values.insert(values.end(), more.values.begin(), more.values.end());
}

}  // namespace

std::vector<double> squared_distances(Rows<const double> x, Rows<const double> y) {
  return tabulate(x.count, y.count, [&](Index i, Index j) { return distance(x[i], y[j], x.width); })
      .rounded();
}

std::vector<double> kernel_matrix(Rows<const double> x, Rows<const double> y, double gamma) {
  const auto kernel = [&](Index i, Index j) { return std::exp(-gamma * distance(x[i], y[j], x.width)); };
  return tabulate(x.count, y.count, kernel).rounded();
}

std::vector<double> embedding_products(const Embeddings<double>& x, const Embeddings<double>& y,
                                       double gamma) {
  const auto inner_product = [&](Index s, Index t) {
    Real sum = 0;
    for (Index i = x.offsets[s]; i < x.offsets[s + 1]; ++i) {
      for (Index j = y.offsets[t]; j < y.offsets[t + 1]; ++j) {
        sum += std::exp(-gamma * distance(x.points[i], y.points[j], x.points.width)) * x.weights[i] *
               y.weights[j];
      }
    }
    return sum;
  };
  return tabulate(std::ssize(x.offsets) - 1, std::ssize(y.offsets) - 1, inner_product).rounded();
}

std::vector<double> mixture_densities(Rows<const double> x, const Embeddings<double>& mixtures) {
  const auto log_density = [&](Index i, Index s) {
    std::vector<Real> exponents;
    for (Index a = mixtures.offsets[s]; a < mixtures.offsets[s + 1]; ++a)
      exponents.push_back(mixtures.weights[a] - distance(x[i], mixtures.points[a], x.width));
    const Real top = std::ranges::max(exponents);
    Real sum = 0;
    for (const Real exponent : exponents) sum += std::exp(exponent - top);
    return top + std::log(sum);
  };
  return tabulate(x.count, std::ssize(mixtures.offsets) - 1, log_density).rounded();
}

std::vector<double> product(Rows<const double> left, Rows<const double> right) {
  return (Matrix(left) * Matrix(right)).rounded();
}

std::vector<double> segment_gram(Rows<const double> rows, std::span<const Index> offsets) {
  std::vector<double> grams;
  for (std::size_t s = 0; s + 1 < offsets.size(); ++s) {
    const Matrix segment({rows[offsets[s]], offsets[s + 1] - offsets[s], rows.width});
    append(grams, transpose(segment) * segment);
  }
  return grams;
}

std::vector<double> pair_distances(Rows<const double> estimates, const double* covariances) {
  const Index q = estimates.width;
  const auto estimate = [&](Index i) { return Matrix({estimates[i], q, 1}); };
  const auto covariance = [&](Index i) { return Matrix({covariances + i * q * q, q, q}); };
  std::vector<double> distances;
  for (Index i = 0; i < estimates.count; ++i) {
    for (Index j = i + 1; j < estimates.count; ++j) {
      const Matrix difference = estimate(i) - estimate(j);
      append(distances, transpose(difference) * inverse(covariance(i) + covariance(j)) * difference);
    }
  }
  return distances;
}

Gls domain_gls(Rows<const double> rows, double noise_variance, Rows<const double> effect_covariance) {
  const Index n = rows.count;
  const Index q = effect_covariance.count;
  const Index p = rows.width - q - 1;
  const Matrix all(rows);
  const Matrix design = block(all, 0, 0, n, p + q);
  const Matrix z = block(all, 0, p, n, q);
  const Matrix weighted = transpose(design) * inverse(noise_variance * identity(n) +
                                                      z * Matrix(effect_covariance) * transpose(z));
  const Matrix covariance = inverse(weighted * design);
  return {(covariance * (weighted * block(all, 0, p + q, n, 1))).rounded(),
          block(covariance, p, p, q, q).rounded()};
}

Gls gls_of_gram(Rows<const double> gram, double noise_variance, Rows<const double> effect_covariance) {
  const Index terms = gram.count - 1;
  const Index q = effect_covariance.count;
  const Matrix all(gram);
  const Matrix inverted = inverse(block(all, 0, 0, terms, terms));
  return {
      (inverted * block(all, 0, terms, terms, 1)).rounded(),
      (noise_variance * block(inverted, terms - q, terms - q, q, q) + Matrix(effect_covariance)).rounded()};
}

Weighted weighted_gram(Rows<const double> rows, Rows<const double> ratio) {
  const Matrix all(rows);
  const Matrix z = block(all, 0, rows.width - ratio.count - 1, rows.count, ratio.count);
  const Matrix covariance = identity(rows.count) + z * Matrix(ratio) * transpose(z);
  // The last entry of a leading block's inverse is the ratio of the determinant before it to its own.
  Real log_determinant = 0;
  for (Index n = 1; n <= rows.count; ++n)
    log_determinant -= std::log(inverse(block(covariance, 0, 0, n, n))(n - 1, n - 1));
  return {(transpose(all) * inverse(covariance) * all).rounded(), static_cast<double>(log_determinant)};
}

Factors sweep(const FactorizationProblem& problem, const Factors& factors) {
  const auto offsets = problem.slice_offsets();
  const Index rank = problem.rank;
  const Matrix all_v({factors.coordinates.data(), offsets.back(), rank});
  const Matrix consensus = dense(problem.consensus) * all_v;
  const Matrix smoothness = dense(problem.laplacian) * all_v;
  Factors next;
  for (std::size_t k = 0; k < problem.components.size(); ++k) {
    const auto& component = problem.components[k];
    const Index n = component.slices;
    const auto own = [&](const Matrix& all) { return block(all, offsets[k], 0, n, rank); };
    const Matrix z({component.values.data(), n, component.width});
    const Matrix gram = z * transpose(z);
    const Matrix weights =
        tabulate(n, n, [&](Index i, Index j) { return i == j ? problem.weights[offsets[k] + i] : 0; });
    const Matrix v = own(all_v);
    const Matrix w =
        update_concepts(Matrix({&factors.concepts[offsets[k] * rank], n, rank}), v, gram, weights);
    const Matrix half_gradient = weights * (v * (transpose(w) * gram * w) - gram * w +
                                            problem.consensus_weight * (v - own(consensus))) +
                                 problem.manifold_weight * own(smoothness);
    const Matrix stepped = v - 2 * problem.step_size * half_gradient;
    Matrix scale(rank, rank);
    for (Index at = 0; at < n * rank; ++at) {
      scale(at % rank, at % rank) = std::max(scale(at % rank, at % rank), std::abs(stepped.values[at]));
    }
    append(next.concepts, w * scale);
    append(next.coordinates, stepped * inverse(scale));
  }
  return next;
}

}  // namespace hetra::backend::reference
