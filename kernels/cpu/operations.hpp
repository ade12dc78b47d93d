// The CPU's side of each operation in backend.hpp.
#pragma once

#include "backend.hpp"

namespace hetra::backend::cpu {

void kernel_matrix(Threads threads, Rows<const double> x, Rows<const double> y, double gamma, double* out);

template <class T>
void kernel_moments(Threads threads, Rows<const T> x, Rows<const T> z, double gamma, Moments out);

template <class T>
void embedding_products(Threads threads, const Embeddings<T>& x, const Embeddings<T>& y, double gamma,
                        double* out);

void mixture_densities(Threads threads, Rows<const double> x, const Embeddings<double>& mixtures,
                       double* out);

void nearest(Threads threads, Rows<const double> x, Rows<const double> centres, Index* index,
             double* distance);

void apply_map(Threads threads, Rows<const double> x, Rows<const double> map, double* out);

std::unique_ptr<Factorization> factorization(Threads threads, Memory& memory,
                                             const FactorizationProblem& problem, const Factors& start);

void segment_gram(Threads threads, Rows<const double> rows, std::span<const Index> offsets, double* grams);

void domain_gls(Threads threads, const DomainGrams& domains, DomainEstimates out);

void pair_distances(Threads threads, Rows<const double> estimates, const double* covariances, Index leading,
                    double* out);

void cholesky(Threads threads, Rows<double> matrix, Leave result, double* diagonal);

void map_domains(Threads threads, const DomainMap& task, Rows<const double> rows, double* out);

void sum_domains(Threads threads, const DomainSum& task, Rows<const double> rows,
                 const DomainSegments& segments, double* out);

void fit_responses(Threads threads, Memory& memory, const FitResponses& task);

void run_grid(Threads threads, const TableTask& task, Index rows, Index columns);

}  // namespace hetra::backend::cpu
