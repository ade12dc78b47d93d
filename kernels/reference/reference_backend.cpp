#include "reference/reference_backend.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>

#include "reference/reference.hpp"
#include "shared/batch/fit.hpp"

namespace hetra::backend::reference {
namespace {

void write(const std::vector<double>& values, double* out) { std::ranges::copy(values, out); }

std::vector<double> widened(const float* values, Index count) { return {values, values + count}; }

class Sweeps final : public Factorization {
 public:
  Sweeps(const FactorizationProblem& problem, Factors start)
      : problem_(problem), factors_(std::move(start)) {}

  void sweep(Index count) override {
    for (Index i = 0; i < count; ++i) factors_ = reference::sweep(problem_, factors_);
  }
  Factors factors() override { return factors_; }

 private:
  const FactorizationProblem& problem_;
  Factors factors_;
};

template <class Tasks>
void run_task(const Tasks& task, Index segment, const double* row, double* out) {
  const TaskShape shape = shape_of(task);
  std::vector<double> scratch(shape.scratch);
  std::visit(
      [&](const auto& chosen) {
        chosen.template run<ScalarMath>(Alone(), segment, row + shape.first_input, scratch.data(), out);
      },
      task);
}

class ReferenceBackend final : public Backend {
 public:
  [[nodiscard]] std::string hardware() const override { return "reference"; }
  [[nodiscard]] bool on_host() const override { return true; }
  void* allocate(std::size_t bytes) override { return ::operator new(bytes); }
  void release(void* data) noexcept override { ::operator delete(data); }
  void* upload(const void* host, std::size_t bytes) override {
    return std::memcpy(allocate(bytes), host, bytes);
  }
  void download(void* host, const void* source, std::size_t bytes) override {
    std::memcpy(host, source, bytes);
  }
  void synchronize() override {}

  void kernel_matrix(Rows<const double> x, Rows<const double> y, double gamma, double* out) override {
    write(reference::kernel_matrix(x, y, gamma), out);
  }

  void kernel_moments(Rows<const double> x, Rows<const double> z, double gamma, Moments out) override {
    const auto kernel = reference::kernel_matrix(z, x, gamma);
    const std::vector<double> ones(x.count, 1);
    write(product({kernel.data(), z.count, x.count}, {ones.data(), x.count, 1}), out.sums);
    write(product({kernel.data(), z.count, x.count}, x), out.moments);
  }

  void kernel_moments(Rows<const float> x, Rows<const float> z, double gamma, Moments out) override {
    kernel_moments({widened(x.data, x.count * x.width).data(), x.count, x.width},
                   {widened(z.data, z.count * z.width).data(), z.count, z.width}, gamma, out);
  }

  void embedding_products(const Embeddings<double>& x, const Embeddings<double>& y, double gamma,
                          double* out) override {
    write(reference::embedding_products(x, y, gamma), out);
  }

  void embedding_products(const Embeddings<float>& x, const Embeddings<float>& y, double gamma,
                          double* out) override {
    const auto [n, m, width] = std::tuple(x.points.count, y.points.count, x.points.width);
    embedding_products(
        {{widened(x.points.data, n * width).data(), n, width}, widened(x.weights, n).data(), x.offsets},
        {{widened(y.points.data, m * width).data(), m, width}, widened(y.weights, m).data(), y.offsets},
        gamma, out);
  }

  void mixture_densities(Rows<const double> x, const Embeddings<double>& mixtures, double* out) override {
    write(reference::mixture_densities(x, mixtures), out);
  }

  void nearest(Rows<const double> x, Rows<const double> centres, Index* index, double* distance) override {
    for (Index i = 0; i < x.count; ++i) {
      const auto distances = squared_distances({x[i], 1, x.width}, centres);
      index[i] = std::ranges::min_element(distances) - distances.begin();
      distance[i] = distances[index[i]];
    }
  }

  void apply_map(Rows<const double> x, Rows<const double> map, double* out) override {
    write(product(x, map), out);
  }

  std::unique_ptr<Factorization> factorization(const FactorizationProblem& problem,
                                               const Factors& start) override {
    return std::make_unique<Sweeps>(problem, start);
  }

  void segment_gram(Rows<const double> rows, std::span<const Index> offsets, double* grams) override {
    write(reference::segment_gram(rows, offsets), grams);
  }

  /// Only for domains of full rank.
  void domain_gls(const DomainGrams& domains, DomainEstimates out) override {
    const Index q = domains.varying;
    const Index width = domains.global + q + 1;
    for (Index i = 0; i < domains.domains; ++i) {
      const Gls own = gls_of_gram({domains.grams + i * width * width, width, width}, domains.noise_variance,
                                  {domains.effect_covariance, q, q});
      write(own.coefficients, out.coefficients + i * (width - 1));
      write(own.covariance, out.covariances + i * q * q);
      out.dependent_term[i] = -1;
    }
  }

  /// Only for sums that are positive definite.
  void pair_distances(Rows<const double> estimates, const double* covariances, Index leading,
                      double* out) override {
    std::copy_n(reference::pair_distances(estimates, covariances).begin(),
                leading_pair_count(leading, estimates.count), out);
  }

  void cholesky(Rows<double> matrix, Leave result, double* diagonal) override {
    const Index n = matrix.count;
    std::vector<double> lower(n * n);
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j <= i; ++j) {
        double rest = matrix[i][j];
        for (Index k = 0; k < j; ++k) rest -= lower[i * n + k] * lower[j * n + k];
        lower[i * n + j] = j < i ? rest / diagonal[j] : (diagonal[i] = rest > 0 ? std::sqrt(rest) : NAN);
      }
    }
    write(lower, matrix.data);
    if (result == Leave::Inverse) invert(lower, diagonal, matrix);
  }

  /// Row j of the inverse solves L L'x = e_j.
  static void invert(const std::vector<double>& lower, const double* diagonal, Rows<double> inverse) {
    const Index n = inverse.count;
    for (Index j = 0; j < n; ++j) {
      double* x = inverse[j];
      for (Index i = 0; i < n; ++i) {
        x[i] = i == j ? 1 : 0;
        for (Index k = 0; k < i; ++k) x[i] -= lower[i * n + k] * x[k];
        x[i] /= diagonal[i];
      }
      for (Index i = n - 1; i >= 0; --i) {
        for (Index k = i + 1; k < n; ++k) x[i] -= lower[k * n + i] * x[k];
        x[i] /= diagonal[i];
      }
    }
  }

  void map_domains(const DomainMap& task, Rows<const double> rows, double* out) override {
    for (Index i = 0; i < rows.count; ++i) run_task(task, 0, rows[i], out + i * shape_of(task).outputs);
  }

  void sum_domains(const DomainSum& task, Rows<const double> rows, const DomainSegments& segments,
                   double* out) override {
    const Index outputs = shape_of(task).outputs;
    for (Index s = 0; s + 1 < std::ssize(segments.offsets); ++s) {
      std::fill_n(out + s * outputs, outputs, 0.0);
      for (Index i = segments.offsets[s]; i < segments.offsets[s + 1]; ++i)
        run_task(task, s, rows[segments.members != nullptr ? segments.members[i] : i], out + s * outputs);
    }
  }

  void run_grid(const TableTask& task, Index rows, Index columns) override {
    for (Index at = 0; at < rows * columns; ++at)
      std::visit([&](const auto& chosen) { run_item(chosen, at / columns, at % columns); }, task);
  }

  void fit_responses(const FitResponses& task, const BatchDesign& on_host) override {
    const auto needed = memory_for(task, on_host, 1);
    for (Index response = 0; response < task.responses.count; ++response) {
      std::vector<double> cells(needed.used, NAN);
      MemberMemory<OneResponse> memory{needed.share, {cells.data()}};
      fit_lanes(task, response, memory);
    }
  }
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace hetra::backend::reference
