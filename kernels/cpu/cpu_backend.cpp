#include "cpu/cpu_backend.hpp"

#include <cstring>

#include "cpu/aligned.hpp"
#include "cpu/operations.hpp"
#include "system/huge_pages.hpp"

namespace hetra::backend::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Threads threads) : threads_(threads) {}

  [[nodiscard]] std::string hardware() const override { return HETRA_CPU_LEVEL_NAME; }
  [[nodiscard]] bool on_host() const override { return true; }
  void* allocate(std::size_t bytes) override {
    void* data = allocate_aligned(bytes);
    prefer_huge_pages(data, bytes);
    return data;
  }
  void release(void* data) noexcept override { release_aligned(data); }
  void* upload(const void* host, std::size_t bytes) override {
    return std::memcpy(allocate(bytes), host, bytes);
  }
  void download(void* host, const void* source, std::size_t bytes) override {
    std::memcpy(host, source, bytes);
  }
  void synchronize() override {}

  void kernel_matrix(Rows<const double> x, Rows<const double> y, double gamma, double* out) override {
    cpu::kernel_matrix(threads_, x, y, gamma, out);
  }
  void kernel_moments(Rows<const double> x, Rows<const double> z, double gamma, Moments out) override {
    cpu::kernel_moments(threads_, x, z, gamma, out);
  }
  void kernel_moments(Rows<const float> x, Rows<const float> z, double gamma, Moments out) override {
    cpu::kernel_moments(threads_, x, z, gamma, out);
  }
  void embedding_products(const Embeddings<double>& x, const Embeddings<double>& y, double gamma,
                          double* out) override {
    cpu::embedding_products(threads_, x, y, gamma, out);
  }
  void embedding_products(const Embeddings<float>& x, const Embeddings<float>& y, double gamma,
                          double* out) override {
    cpu::embedding_products(threads_, x, y, gamma, out);
  }
  void mixture_densities(Rows<const double> x, const Embeddings<double>& mixtures, double* out) override {
    cpu::mixture_densities(threads_, x, mixtures, out);
  }
  void nearest(Rows<const double> x, Rows<const double> centres, Index* index, double* distance) override {
    cpu::nearest(threads_, x, centres, index, distance);
  }
  void apply_map(Rows<const double> x, Rows<const double> map, double* out) override {
    cpu::apply_map(threads_, x, map, out);
  }
  std::unique_ptr<Factorization> factorization(const FactorizationProblem& problem,
                                               const Factors& start) override {
    return cpu::factorization(threads_, *this, problem, start);
  }
  void segment_gram(Rows<const double> rows, std::span<const Index> offsets, double* grams) override {
    cpu::segment_gram(threads_, rows, offsets, grams);
  }
  void domain_gls(const DomainGrams& domains, DomainEstimates out) override {
    cpu::domain_gls(threads_, domains, out);
  }
  void pair_distances(Rows<const double> estimates, const double* covariances, Index leading,
                      double* out) override {
    cpu::pair_distances(threads_, estimates, covariances, leading, out);
  }
  void cholesky(Rows<double> matrix, Leave result, double* diagonal) override {
    cpu::cholesky(threads_, matrix, result, diagonal);
  }
  void map_domains(const DomainMap& task, Rows<const double> rows, double* out) override {
    cpu::map_domains(threads_, task, rows, out);
  }
  void sum_domains(const DomainSum& task, Rows<const double> rows, const DomainSegments& segments,
                   double* out) override {
    cpu::sum_domains(threads_, task, rows, segments, out);
  }
  void run_grid(const TableTask& task, Index rows, Index columns) override {
    cpu::run_grid(threads_, task, rows, columns);
  }
  void fit_responses(const FitResponses& task, const BatchDesign& /*on_host*/) override {
    cpu::fit_responses(threads_, *this, task);
  }

 private:
  Threads threads_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Threads threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace hetra::backend::cpu
