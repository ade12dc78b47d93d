#include "check/check.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <mutex>
#include <set>
#include <sstream>
#include <tuple>
#include <utility>

#include "check/probes.hpp"
#include "reference/reference_backend.hpp"

namespace hetra::backend::check {
namespace {

// What the benchmarks ask of sums in each precision, and of solves.
constexpr double kDouble = 1e-12;
constexpr double kSingle = 1e-5;
constexpr double kSolve = 1e-9;

struct Probe {
  std::string name;
  Operation operation;
  std::size_t variant;  ///< and the later ones that have no probe of their own
  Answers (*run)(Backend&, const Usage&);
  double tolerance;
  /// In rising order: the largest size that each of the operation's kernels takes, and last one for any size.
  std::vector<Index> sizes{1};
};

std::vector<Probe> list_probes() {
  using enum Operation;
  // A width that fills its tile is copied in another way than one that does not.
  const std::vector<Index> widths{7, 8, 15, 16, 31, 32, 47, 48, 63, 64, 65};
  // For teams of one thread, of a few, of a warp and of a block, and then for more than any shared memory
  // holds.
  const std::vector<Index> cells{10, 100, 1000, 7000, 30'000};
  std::vector<Probe> probes{
      {"copy", Copy, 0, probe_copy, 0, {5, 1'100'000}},
      {"kernel_matrix", KernelMatrix, 0, probe_kernel_matrix, kDouble},
      {"kernel_moments/float64", KernelMoments, 0, probe_kernel_moments, kDouble, widths},
      {"kernel_moments/float32", KernelMoments, 1, probe_kernel_moments, kSingle, widths},
      {"embedding_products/float64", EmbeddingProducts, 0, probe_embedding_products, kDouble, widths},
      {"embedding_products/float32", EmbeddingProducts, 1, probe_embedding_products, kSingle, widths},
      {"mixture_densities", MixtureDensities, 0, probe_mixture_densities, kDouble},
      {"nearest", Nearest, 0, probe_nearest, kDouble},
      {"apply_map", ApplyMap, 0, probe_apply_map, kDouble},
      {"factorization", Factorization, 0, probe_factorization, kSolve, {512, 513}},
      {"segment_gram", SegmentGram, 0, probe_segment_gram, kDouble, {8, 16, 24, 33}},
      {"domain_gls", DomainGls, 0, probe_domain_gls, kSolve, {7, 15, 23, 31, 47, 63, 64}},
      {"pair_distances",
       PairDistances,
       0,
       probe_pair_distances,
       kSolve,
       {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 24, 32, 48, 64, 65}}};
  const auto add_tasks = [&](const Probe& common, const std::vector<std::string>& names) {
    for (std::size_t variant = 0; variant < names.size(); ++variant) {
      probes.push_back(common);
      probes.back().name += "/" + names[variant];
      probes.back().variant = variant;
    }
  };
  add_tasks(
      {"map_domains", MapDomains, 0, probe_map_domains, kSolve, cells},
      {"reduce_gram", "domain_likelihood", "mixture_assignment", "within_residuals", "predict_effects"});
  add_tasks({"sum_domains", SumDomains, 0, probe_sum_domains, kSolve, cells},
            {"weighted_gram", "score_spread", "mixture_sums", "mixture_information"});
  const std::vector<Index> lists{kListOfThread, kListOfWarp, kListOfWarp + 1};
  add_tasks({"run_grid", RunGrid, 0, probe_run_grid, kDouble, lists},
            {"copy_float64", "copy_float32", "find_invalid_float64", "find_invalid_float32", "find_extremes",
             "sum_powers", "scale_cells", "row_keys", "fill_missing", "sum_misses", "find_neighbours",
             "narrow_cells", "hash_rows", "sum_rows", "subtract_means"});
  probes.push_back({"run_grid/mixed_equations", RunGrid, kTableTasks, probe_equations, kDouble, lists});
  probes.push_back(
      {"run_grid/draws", RunGrid, std::variant_size_v<TableTask> - kDrawingTasks, probe_draws, kDouble});
  // An optimiser stops within its tolerance, wherever rounding has led it.
  probes.push_back(
      {"fit_responses/gaussian", FitResponses, 0, probe_fit_responses, 1e-4, {1, 2, 3, kMostBatchEffects}});
  probes.push_back({"fit_responses/counts", FitResponses, 1, probe_fit_responses, 1e-3, {1, 2, 3}});
  add_tasks({"cholesky", Cholesky, 0, probe_cholesky, kSolve}, {"factor", "inverse"});
  return probes;
}

const std::vector<Probe>& probes() {
  static const std::vector<Probe> all = list_probes();
  return all;
}

double relative_error(const std::vector<double>& found, const std::vector<double>& known) {
  double scale = std::numeric_limits<double>::min();
  double error = 0;
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (std::isnan(found[i]) != std::isnan(known[i])) return HUGE_VAL;
    if (std::isnan(known[i])) continue;
    scale = std::max(scale, std::abs(known[i]));
    error = std::max(error, std::abs(found[i] - known[i]));
  }
  return error / scale;
}

/// A probe is not itself checked first, and takes its few arrays whatever the job's budget.
class Exemption {
 public:
  explicit Exemption(Backend& backend)
      : backend_(backend), budget_(std::exchange(backend.budget, std::numeric_limits<std::size_t>::max())) {
    is_probing = true;
  }
  Exemption(const Exemption&) = delete;
  Exemption& operator=(const Exemption&) = delete;
  ~Exemption() {
    backend_.budget = budget_;
    is_probing = false;
  }

  static inline thread_local bool is_probing = false;

 private:
  Backend& backend_;
  std::size_t budget_;
};

/// Adds one size to the outcome.
void run_probe(Backend& backend, const Probe& probe, Index size, Outcome& outcome) {
  const Usage usage{probe.operation, probe.variant, size};
  const Exemption exemption(backend);
  const auto start = std::chrono::steady_clock::now();
  const Answers found = probe.run(backend, usage);
  outcome.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  const Answers known = probe.run(*reference::make_backend(), usage);
  double error = 0;
  for (std::size_t k = 0; k < known.size(); ++k) error = std::max(error, relative_error(found[k], known[k]));
  outcome.error = std::max(outcome.error, error);
  if (error <= probe.tolerance || !outcome.failure.empty()) return;
  std::ostringstream text;
  text.precision(2);
  text << "a wrong answer in " << probe.name;
  if (probe.sizes.size() > 1) text << " at size " << size;
  text << ": its relative error is " << error << ", and may be " << probe.tolerance;
  outcome.failure = text.str();
}

/// The probes that each GPU of the process has passed.
class Passed {
 public:
  using Key = std::tuple<std::string, const Probe*, Index>;

  [[nodiscard]] bool contains(const Key& key) {
    const std::scoped_lock lock(mutex_);
    return keys_.contains(key);
  }
  void add(const Key& key) {
    const std::scoped_lock lock(mutex_);
    keys_.insert(key);
  }

 private:
  std::mutex mutex_;
  std::set<Key> keys_;
};

void require_right(Backend& gpu, const std::string& identity, const Usage& usage) {
  static Passed passed;
  if (Exemption::is_probing) return;
  const auto probe = std::find_if(probes().rbegin(), probes().rend(), [&](const Probe& each) {
    return each.operation == usage.operation && each.variant <= usage.variant;
  });
  if (probe == probes().rend()) throw std::logic_error("an operation has no probe");
  const Index size = *std::lower_bound(probe->sizes.begin(), probe->sizes.end() - 1, usage.size);
  if (passed.contains({identity, &*probe, size})) return;
  Outcome outcome;
  run_probe(gpu, *probe, size, outcome);
  if (!outcome.failure.empty())
    throw GpuFault("the GPU gave " + outcome.failure + "; please report what 'hetra info --check' prints");
  passed.add({identity, &*probe, size});
}

}  // namespace

std::vector<Outcome> check_all(Backend& backend) {
  std::vector<Outcome> outcomes;
  for (const Probe& probe : probes()) {
    Outcome& outcome = outcomes.emplace_back(Outcome{.name = probe.name, .tolerance = probe.tolerance});
    try {
      for (const Index size : probe.sizes) run_probe(backend, probe, size, outcome);
    } catch (const DeviceError& error) {
      outcome.error = HUGE_VAL;
      outcome.failure = error.what();
    }
  }
  return outcomes;
}

void guard(Backend& gpu) {
  // Its first detail is its number.
  const std::string identity = gpu.hardware() + gpu.details().at(0).second;
  gpu.before_use = [&gpu, identity](const Usage& usage) { require_right(gpu, identity, usage); };
  gpu.before_use({Operation::EmbeddingProducts});
}

}  // namespace hetra::backend::check
