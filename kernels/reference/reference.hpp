// The operations as their definitions read, in long double and with none of the back ends' shortcuts.
#pragma once

#include <span>
#include <vector>

#include "backend.hpp"

namespace hetra::backend::reference {

std::vector<double> squared_distances(Rows<const double> x, Rows<const double> y);
std::vector<double> kernel_matrix(Rows<const double> x, Rows<const double> y, double gamma);
std::vector<double> embedding_products(const Embeddings<double>& x, const Embeddings<double>& y,
                                       double gamma);
std::vector<double> mixture_densities(Rows<const double> x, const Embeddings<double>& mixtures);
std::vector<double> product(Rows<const double> left, Rows<const double> right);
std::vector<double> segment_gram(Rows<const double> rows, std::span<const Index> offsets);
std::vector<double> pair_distances(Rows<const double> estimates, const double* covariances);

struct Gls {
  std::vector<double> coefficients;
  std::vector<double> covariance;
};

/// GLS of one domain's rows [X Z y], with its n x n weight matrix.
Gls domain_gls(Rows<const double> rows, double noise_variance, Rows<const double> effect_covariance);

/// The same from the Gram matrix of those rows, by the formula of `Backend::domain_gls`.
Gls gls_of_gram(Rows<const double> gram, double noise_variance, Rows<const double> effect_covariance);

struct Weighted {
  std::vector<double> gram;
  double log_determinant;
};

/// R' (I + Z G Z')^-1 R for one domain's rows R = [X Z y], and the log-determinant of I + Z G Z'.
Weighted weighted_gram(Rows<const double> rows, Rows<const double> ratio);

/// One sweep, with K split into its positive and negative parts.
Factors sweep(const FactorizationProblem& problem, const Factors& factors);

}  // namespace hetra::backend::reference
