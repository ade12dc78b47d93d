#include "cuda/operations.hpp"

namespace hetra::backend::cuda {
namespace {

Index longest_component(const FactorizationProblem& problem) {
  return std::ranges::max_element(problem.components, {}, &FactorizationProblem::Component::slices)->slices;
}

class CudaBackend final : public Device {
 public:
  using Device::Device;

  void kernel_matrix(Rows<const double> x, Rows<const double> y, double gamma, double* out) override {
    const Scope scope = begin({Operation::KernelMatrix});
    cuda::kernel_matrix(*this, x, y, gamma, out);
  }
  void kernel_moments(Rows<const double> x, Rows<const double> z, double gamma, Moments out) override {
    const Scope scope = begin({Operation::KernelMoments, 0, x.width});
    cuda::kernel_moments(*this, x, z, gamma, out);
  }
  void kernel_moments(Rows<const float> x, Rows<const float> z, double gamma, Moments out) override {
    const Scope scope = begin({Operation::KernelMoments, 1, x.width});
    cuda::kernel_moments(*this, x, z, gamma, out);
  }
  void embedding_products(const Embeddings<double>& x, const Embeddings<double>& y, double gamma,
                          double* out) override {
    const Scope scope = begin({Operation::EmbeddingProducts, 0, x.points.width});
    cuda::embedding_products(*this, x, y, gamma, out);
  }
  void embedding_products(const Embeddings<float>& x, const Embeddings<float>& y, double gamma,
                          double* out) override {
    const Scope scope = begin({Operation::EmbeddingProducts, 1, x.points.width});
    cuda::embedding_products(*this, x, y, gamma, out);
  }
  void mixture_densities(Rows<const double> x, const Embeddings<double>& mixtures, double* out) override {
    const Scope scope = begin({Operation::MixtureDensities});
    cuda::mixture_densities(*this, x, mixtures, out);
  }
  void nearest(Rows<const double> x, Rows<const double> centres, Index* index, double* distance) override {
    const Scope scope = begin({Operation::Nearest});
    cuda::nearest(*this, x, centres, index, distance);
  }
  void apply_map(Rows<const double> x, Rows<const double> map, double* out) override {
    const Scope scope = begin({Operation::ApplyMap});
    cuda::apply_map(*this, x, map, out);
  }
  std::unique_ptr<Factorization> factorization(const FactorizationProblem& problem,
                                               const Factors& start) override {
    const Scope scope = begin({Operation::Factorization, 0, longest_component(problem)});
    return cuda::factorization(*this, problem, start);
  }
  void segment_gram(Rows<const double> rows, std::span<const Index> offsets, double* grams) override {
    const Scope scope = begin({Operation::SegmentGram, 0, rows.width});
    cuda::segment_gram(*this, rows, offsets, grams);
  }
  void domain_gls(const DomainGrams& domains, DomainEstimates out) override {
    const Scope scope = begin({Operation::DomainGls, 0, domains.global + domains.varying});
    cuda::domain_gls(*this, domains, out);
  }
  void pair_distances(Rows<const double> estimates, const double* covariances, Index leading,
                      double* out) override {
    const Scope scope = begin({Operation::PairDistances, 0, estimates.width});
    cuda::pair_distances(*this, estimates, covariances, leading, out);
  }
  void cholesky(Rows<double> matrix, Leave result, double* diagonal) override {
    const Scope scope = begin({Operation::Cholesky, static_cast<std::size_t>(result)});
    cuda::cholesky(*this, matrix, result, diagonal);
  }
  void map_domains(const DomainMap& task, Rows<const double> rows, double* out) override {
    const Scope scope = begin({Operation::MapDomains, task.index(), shape_of(task).cells()});
    cuda::map_domains(*this, task, rows, out);
  }
  void sum_domains(const DomainSum& task, Rows<const double> rows, const DomainSegments& segments,
                   double* out) override {
    const Scope scope = begin({Operation::SumDomains, task.index(), shape_of(task).cells()});
    cuda::sum_domains(*this, task, rows, segments, out);
  }
  void run_grid(const TableTask& task, Index rows, Index columns) override {
    const Scope scope = begin({Operation::RunGrid, task.index(), list_length_of(task)});
    cuda::run_grid(*this, task, rows, columns);
  }
  void fit_responses(const FitResponses& task, const BatchDesign& on_host) override {
    const Scope scope = begin({Operation::FitResponses, on_host.has_noise() ? 0U : 1U, on_host.effects});
    cuda::fit_responses(*this, task, on_host);
  }

 private:
  [[nodiscard]] Scope begin(const Usage& usage) const {
    if (before_use) before_use(usage);
    return Scope(*this);
  }
};

}  // namespace
}  // namespace hetra::backend::cuda

hetra::backend::Backend* hetra_create_backend(const hetra::backend::Settings* settings) {
  return new hetra::backend::cuda::CudaBackend(*settings);
}
