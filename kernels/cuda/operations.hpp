// The GPU's side of each operation in backend.hpp. The device is current when these are called.
#pragma once

#include "cuda/device.hpp"

namespace hetra::backend::cuda {

void kernel_matrix(Device& device, Rows<const double> x, Rows<const double> y, double gamma, double* out);

template <class T>
void kernel_moments(Device& device, Rows<const T> x, Rows<const T> z, double gamma, Moments out);

template <class T>
void embedding_products(Device& device, const Embeddings<T>& x, const Embeddings<T>& y, double gamma,
                        double* out);

void mixture_densities(Device& device, Rows<const double> x, const Embeddings<double>& mixtures, double* out);

void nearest(Device& device, Rows<const double> x, Rows<const double> centres, Index* index,
             double* distance);

void apply_map(Device& device, Rows<const double> x, Rows<const double> map, double* out);

std::unique_ptr<Factorization> factorization(Device& device, const FactorizationProblem& problem,
                                             const Factors& start);

void segment_gram(Device& device, Rows<const double> rows, std::span<const Index> offsets, double* grams);

void domain_gls(Device& device, const DomainGrams& domains, DomainEstimates out);

void pair_distances(Device& device, Rows<const double> estimates, const double* covariances, Index leading,
                    double* out);

void cholesky(Device& device, Rows<double> matrix, Leave result, double* diagonal);

void map_domains(Device& device, const DomainMap& task, Rows<const double> rows, double* out);

void sum_domains(Device& device, const DomainSum& task, Rows<const double> rows,
                 const DomainSegments& segments, double* out);

void run_grid(Device& device, const TableTask& task, Index rows, Index columns);

void fit_responses(Device& device, const FitResponses& task, const BatchDesign& on_host);

}  // namespace hetra::backend::cuda
