// The CPU's side of each operation in backend.hpp.
#pragma once

#include "backend.hpp"

namespace hetra::backend::cpu {

void kernel_matrix(int threads, Rows<const double> x, Rows<const double> y, double gamma, double* out);

template <class T>
void kernel_moments(int threads, Rows<const T> x, Rows<const T> z, double gamma, Moments out);

template <class T>
void embedding_products(int threads, const Embeddings<T>& x, const Embeddings<T>& y, double gamma,
                        double* out);

void mixture_densities(int threads, Rows<const double> x, const Embeddings<double>& mixtures, double* out);

void nearest(int threads, Rows<const double> x, Rows<const double> centres, Index* index, double* distance);

void apply_map(int threads, Rows<const double> x, Rows<const double> map, double* out);

std::unique_ptr<Factorization> factorization(int threads, Memory& memory, const FactorizationProblem& problem,
                                             const Factors& start);

void segment_gram(int threads, Rows<const double> rows, std::span<const Index> offsets, double* grams);

void domain_gls(int threads, const DomainGrams& domains, DomainEstimates out);

void pair_distances(int threads, Rows<const double> estimates, const double* covariances, Index leading,
                    double* out);

void cholesky(int threads, Rows<double> matrix, Leave result, double* diagonal);

void map_domains(int threads, const DomainMap& task, Rows<const double> rows, double* out);

void sum_domains(int threads, const DomainSum& task, Rows<const double> rows, const DomainSegments& segments,
                 double* out);

void run_grid(int threads, const TableTask& task, Index rows, Index columns);

}  // namespace hetra::backend::cpu
