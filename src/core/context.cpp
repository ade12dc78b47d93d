#include <omp.h>

#include <algorithm>
#include <thread>

#include "check/check.hpp"
#include "core/checks.hpp"
#include "core/context_state.hpp"
#include "core/job.hpp"
#include "core/kept_gpus.hpp"
#include "core/staging.hpp"
#include "loader.hpp"
#include "support/module_folder.hpp"

namespace hetra {

void ContextOptions::validate() const {
  require(threads >= 0 && threads <= 4096, "threads must be between 0 and 4096");
  require(gpu.value_or(0) >= 0, "the GPU's number must not be negative");
  require(memory_budget >= 0, "the memory budget must not be negative");
}

Context::Context(const ContextOptions& options) : state_(std::make_unique<ContextState>()) {
  options.validate();
  state_->options = options;
  if (!options.communicator) state_->options.communicator = std::make_shared<Communicator>();
  const int cores = static_cast<int>(std::thread::hardware_concurrency()) / ranks().place().local_size;
  if (options.threads == 0)
    state_->options.threads =
        ranks().size() == 1 ? omp_get_max_threads() : std::clamp(cores, 1, omp_get_max_threads());
  state_->cpu = backend::open_cpu(module_folder(), backend::chosen_cpu_level(module_folder()), threads());
  state_->cpu->budget = options.memory_budget > 0 ? options.memory_budget : machine_memory();
  if (options.device == Device::Cuda && !cuda().available)
    throw DeviceError("CUDA is not available: " + cuda().reason);
}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

std::string Context::cpu_level() const { return state_->cpu->hardware(); }

int Context::threads() const { return state_->options.threads; }

Communicator& Context::ranks() const { return *state_->options.communicator; }

void Context::pulse(std::string_view stage, double fraction) const {
  if (state_->options.progress && !state_->options.progress(stage, fraction)) throw Cancelled("cancelled");
}

void Context::require_memory(double bytes, std::string_view purpose, std::string_view remedy) const {
  // A tiny budget is a way to make the parts of the work small, and the program itself takes more.
  constexpr std::size_t kLeastForData = std::size_t{64} << 20;
  // Whoever insists on the GPU sets the budget for that, and may well have a larger table on the host.
  const std::size_t budget = state_->options.device == Device::Cuda ? SIZE_MAX : state_->cpu->budget;
  hetra::require_memory(bytes, purpose, std::min(machine_memory(), std::max(budget, kLeastForData)), remedy);
}

std::unique_ptr<backend::Backend> ContextState::open_gpu() const {
  backend::Settings settings{.threads = options.threads, .gpu = options.gpu, .stream = options.stream};
  // A stream belongs to a GPU that its maker has chosen already.
  const Communicator& ranks = *options.communicator;
  if (ranks.size() > 1 && !options.stream) settings.local_rank = ranks.place().local_rank;
  auto gpu = options.keeps_gpu ? take_kept_gpu(settings) : nullptr;
  if (!gpu) gpu = backend::open_cuda(module_folder(), settings);
  if (options.memory_budget > 0) gpu->budget = std::min<std::size_t>(gpu->budget, options.memory_budget);
  return gpu;
}

ContextState::~ContextState() {
  if (!options.keeps_gpu || !cuda || has_gpu_failed) return;
  try {
    // This shows a failure that has not been noticed, and leaves nothing on a stream that its owner may end.
    cuda->synchronize();
    keep_gpu(std::move(cuda));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next context starts afresh
  }
}

void ContextState::give_up_gpu(const std::string& cause) {
  cuda_status = {backend::cuda_is_built(module_folder()), false, cause};
  has_gpu_failed = true;
}

CudaStatus Context::cuda() const {
  if (!state_->cuda_status) {
    const bool built = backend::cuda_is_built(module_folder());
    try {
      auto gpu = state_->open_gpu();
      backend::check::guard(*gpu);
      state_->cuda = std::move(gpu);
      has_started_cuda = true;
      state_->cuda_status = {built, true, state_->cuda->hardware()};
    } catch (const backend::GpuFault& error) {
      state_->give_up_gpu(error.what());
    } catch (const DeviceError& error) {
      state_->cuda_status = {built, false, error.what()};
    }
  }
  return *state_->cuda_status;  // NOLINT(bugprone-unchecked-optional-access): every path above sets it
}

void Context::release_gpu_memory() const {
  if (state_->cuda && !state_->has_gpu_failed) state_->cuda->trim();
}

Matrix to_host(const Context& context, MatrixView view) {
  require_shape(view);
  if (view.location == Location::Host) return Matrix(view);
  const Job job(context, {}, view.location);
  Matrix copy(view.rows, view.columns);
  if (view.rows * view.columns > 0) {
    require_within(job.backend(), view);
    job.backend().download(copy.data(), Input<>(job.backend(), view).data(),
                           view.rows * view.columns * sizeof(double));
  }
  return copy;
}

std::string_view version() { return HETRA_VERSION; }

}  // namespace hetra
