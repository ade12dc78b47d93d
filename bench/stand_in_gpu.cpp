// A module that poses as a GPU, under HETRA_CUDA_MODULE, and does the work on the CPU's back end. It counts
// the processor time inside the operations, which a GPU would take over, and the copies and waits that a GPU
// would add. gpu_share.py reads the counts.
#include <cstring>
#include <ctime>
#include <map>
#include <sstream>

#include "loader.hpp"

namespace hetra::backend {
namespace {

struct Counts {
  std::map<std::string_view, double> seconds;  ///< in each operation
  double memory_seconds = 0;                   ///< in allocating and copying, which only this module does so
  Index calls = 0, waits = 0;
  std::size_t bytes_up = 0, bytes_down = 0;
};

Counts counts;

/// Adds its own lifetime to a total.
class Timer {
 public:
  explicit Timer(double& total) : total_(total) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { total_ += static_cast<double>(std::clock() - start_) / CLOCKS_PER_SEC; }

 private:
  double& total_;
  std::clock_t start_ = std::clock();
};

Timer timed(std::string_view operation) {
  ++counts.calls;
  return Timer(counts.seconds[operation]);
}

class TimedFactorization final : public Factorization {
 public:
  explicit TimedFactorization(std::unique_ptr<Factorization> inner) : inner_(std::move(inner)) {}

  void sweep(Index count) override {
    const Timer timer = timed("factorization");
    inner_->sweep(count);
  }
  Factors factors() override {
    ++counts.waits;
    return inner_->factors();
  }

 private:
  std::unique_ptr<Factorization> inner_;
};

class StandIn final : public Backend {
 public:
  explicit StandIn(int threads)
      : cpu_(open_cpu(HETRA_MODULE_DIR, chosen_cpu_level(HETRA_MODULE_DIR), threads)) {
    budget = std::size_t{70} << 30;  // as on an H100
  }

  [[nodiscard]] std::string hardware() const override { return "a stand-in on " + cpu_->hardware(); }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> details() const override {
    return {{"gpu", "0"}};
  }
  [[nodiscard]] bool on_host() const override { return false; }

  void* allocate(std::size_t bytes) override {
    const Timer timer(counts.memory_seconds);
    // Otherwise the operation that first writes there would be charged for the new pages.
    return std::memset(cpu_->allocate(bytes), 0, bytes);
  }
  void release(void* data) noexcept override {
    const Timer timer(counts.memory_seconds);
    cpu_->release(data);
  }
  void* upload(const void* host, std::size_t bytes) override {
    const Timer timer(counts.memory_seconds);
    counts.bytes_up += bytes;
    return cpu_->upload(host, bytes);
  }
  void download(void* host, const void* source, std::size_t bytes) override {
    const Timer timer(counts.memory_seconds);
    counts.bytes_down += bytes;
    ++counts.waits;
    cpu_->download(host, source, bytes);
  }
  void synchronize() override { ++counts.waits; }

  void kernel_matrix(Rows<const double> x, Rows<const double> y, double gamma, double* out) override {
    const Timer timer = timed("kernel_matrix");
    cpu_->kernel_matrix(x, y, gamma, out);
  }
  void kernel_moments(Rows<const double> x, Rows<const double> z, double gamma, Moments out) override {
    const Timer timer = timed("kernel_moments");
    cpu_->kernel_moments(x, z, gamma, out);
  }
  void kernel_moments(Rows<const float> x, Rows<const float> z, double gamma, Moments out) override {
    const Timer timer = timed("kernel_moments");
    cpu_->kernel_moments(x, z, gamma, out);
  }
  void embedding_products(const Embeddings<double>& x, const Embeddings<double>& y, double gamma,
                          double* out) override {
    const Timer timer = timed("embedding_products");
    cpu_->embedding_products(x, y, gamma, out);
  }
  void embedding_products(const Embeddings<float>& x, const Embeddings<float>& y, double gamma,
                          double* out) override {
    const Timer timer = timed("embedding_products");
    cpu_->embedding_products(x, y, gamma, out);
  }
  void mixture_densities(Rows<const double> x, const Embeddings<double>& mixtures, double* out) override {
    const Timer timer = timed("mixture_densities");
    cpu_->mixture_densities(x, mixtures, out);
  }
  void nearest(Rows<const double> x, Rows<const double> centres, Index* index, double* distance) override {
    const Timer timer = timed("nearest");
    cpu_->nearest(x, centres, index, distance);
  }
  void apply_map(Rows<const double> x, Rows<const double> map, double* out) override {
    const Timer timer = timed("apply_map");
    cpu_->apply_map(x, map, out);
  }
  std::unique_ptr<Factorization> factorization(const FactorizationProblem& problem,
                                               const Factors& start) override {
    const Timer timer = timed("factorization");
    return std::make_unique<TimedFactorization>(cpu_->factorization(problem, start));
  }
  void segment_gram(Rows<const double> rows, std::span<const Index> offsets, double* grams) override {
    const Timer timer = timed("segment_gram");
    cpu_->segment_gram(rows, offsets, grams);
  }
  void domain_gls(const DomainGrams& domains, DomainEstimates out) override {
    const Timer timer = timed("domain_gls");
    cpu_->domain_gls(domains, out);
  }
  void pair_distances(Rows<const double> estimates, const double* covariances, Index leading,
                      double* out) override {
    const Timer timer = timed("pair_distances");
    cpu_->pair_distances(estimates, covariances, leading, out);
  }
  void cholesky(Rows<double> matrix, Leave result, double* diagonal) override {
    const Timer timer = timed("cholesky");
    cpu_->cholesky(matrix, result, diagonal);
  }
  void map_domains(const DomainMap& task, Rows<const double> rows, double* out) override {
    const Timer timer = timed("map_domains");
    cpu_->map_domains(task, rows, out);
  }
  void sum_domains(const DomainSum& task, Rows<const double> rows, const DomainSegments& segments,
                   double* out) override {
    const Timer timer = timed("sum_domains");
    cpu_->sum_domains(task, rows, segments, out);
  }
  void run_grid(const TableTask& task, Index rows, Index columns) override {
    const Timer timer = timed("run_grid");
    cpu_->run_grid(task, rows, columns);
  }
  void fit_responses(const FitResponses& task, const BatchDesign& on_host) override {
    const Timer timer = timed("fit_responses");
    cpu_->fit_responses(task, on_host);
  }

 private:
  std::unique_ptr<Backend> cpu_;
};

}  // namespace
}  // namespace hetra::backend

hetra::backend::Backend* hetra_create_backend(const hetra::backend::Settings* settings) {
  return new hetra::backend::StandIn(settings->threads.count);
}

/// The counts since the last call, as JSON that lasts until the next.
extern "C" __attribute__((visibility("default"))) const char* hetra_take_counts() {
  const auto counts = std::exchange(hetra::backend::counts, {});
  std::ostringstream json;
  json << R"({"calls": )" << counts.calls << R"(, "waits": )" << counts.waits << R"(, "bytes_up": )"
       << counts.bytes_up << R"(, "bytes_down": )" << counts.bytes_down << R"(, "memory_seconds": )"
       << counts.memory_seconds << R"(, "seconds": {)";
  const char* separator = "";
  for (const auto& [name, seconds] : counts.seconds)
    json << std::exchange(separator, ", ") << '"' << name << "\": " << seconds;
  static std::string text;
  text = json.str() + "}}";
  return text.c_str();
}
