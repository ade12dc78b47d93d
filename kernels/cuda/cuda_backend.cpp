#include "cuda/operations.hpp"

namespace hetra::backend::cuda {
namespace {

class CudaBackend final : public Device {
 public:
  using Device::Device;

  void kernel_matrix(Rows<const double> x, Rows<const double> y, double gamma, double* out) override {
    const Scope scope(*this);
    cuda::kernel_matrix(*this, x, y, gamma, out);
  }
  void kernel_moments(Rows<const double> x, Rows<const double> z, double gamma, Moments out) override {
    const Scope scope(*this);
    cuda::kernel_moments(*this, x, z, gamma, out);
  }
  void kernel_moments(Rows<const float> x, Rows<const float> z, double gamma, Moments out) override {
    const Scope scope(*this);
    cuda::kernel_moments(*this, x, z, gamma, out);
  }
  void embedding_products(const Embeddings<double>& x, const Embeddings<double>& y, double gamma,
                          double* out) override {
    const Scope scope(*this);
    cuda::embedding_products(*this, x, y, gamma, out);
  }
  void embedding_products(const Embeddings<float>& x, const Embeddings<float>& y, double gamma,
                          double* out) override {
    const Scope scope(*this);
    cuda::embedding_products(*this, x, y, gamma, out);
  }
  void mixture_densities(Rows<const double> x, const Embeddings<double>& mixtures, double* out) override {
    const Scope scope(*this);
    cuda::mixture_densities(*this, x, mixtures, out);
  }
  void nearest(Rows<const double> x, Rows<const double> centres, Index* index, double* distance) override {
    const Scope scope(*this);
    cuda::nearest(*this, x, centres, index, distance);
  }
  void apply_map(Rows<const double> x, Rows<const double> map, double* out) override {
    const Scope scope(*this);
    cuda::apply_map(*this, x, map, out);
  }
  std::unique_ptr<Factorization> factorization(const FactorizationProblem& problem,
                                               const Factors& start) override {
    const Scope scope(*this);
    return cuda::factorization(*this, problem, start);
  }
  void segment_gram(Rows<const double> rows, std::span<const Index> offsets, double* grams) override {
    const Scope scope(*this);
    cuda::segment_gram(*this, rows, offsets, grams);
  }
  void domain_gls(const DomainGrams& domains, DomainEstimates out) override {
    const Scope scope(*this);
    cuda::domain_gls(*this, domains, out);
  }
  void pair_distances(Rows<const double> estimates, const double* covariances, double* out) override {
    const Scope scope(*this);
    cuda::pair_distances(*this, estimates, covariances, out);
  }
  void map_domains(const DomainMap& task, Rows<const double> rows, double* out) override {
    const Scope scope(*this);
    cuda::map_domains(*this, task, rows, out);
  }
  void sum_domains(const DomainSum& task, Rows<const double> rows, const DomainSegments& segments,
                   double* out) override {
    const Scope scope(*this);
    cuda::sum_domains(*this, task, rows, segments, out);
  }
  void run_grid(const TableTask& task, Index rows, Index columns) override {
    const Scope scope(*this);
    cuda::run_grid(*this, task, rows, columns);
  }
};

}  // namespace
}  // namespace hetra::backend::cuda

hetra::backend::Backend* hetra_create_backend(const hetra::backend::Settings* settings) {
  return new hetra::backend::cuda::CudaBackend(*settings);
}
