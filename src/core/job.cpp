#include "core/job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/checks.hpp"
#include "core/context_state.hpp"
#include "core/profiler_range.hpp"
#include "loader.hpp"
#include "support/module_folder.hpp"

namespace hetra {
namespace {

// Starting CUDA cannot be timed without paying for it. It took 0.47 s on an H200.
constexpr double kSecondsToStartCuda = 0.5;
// Below these, no CPU takes as long as that, or as a few round trips once CUDA has started.
constexpr double kLeastOperationsToStart = 1e9;
constexpr double kLeastOperations = 1e7;

}  // namespace

Job::Job(const Context& context, const Work& work, Location inputs)
    : context_(context), options_(state_of(context).options), cpu_(*state_of(context).cpu) {
  state_of(context).may_leave_gpu = options_.device == Device::Auto && inputs == Location::Host;
  bool on_gpu = options_.device == Device::Cuda;
  if (inputs == Location::Device) {
    require(options_.device != Device::Cpu, "the data are on the GPU, and the context is for the CPU");
    if (!context.cuda().available) throw DeviceError("CUDA is not available: " + context.cuda().reason);
    on_gpu = true;
    report_.reason = "the data are on the GPU";
  } else if (options_.device != Device::Auto) {
    report_.reason = "it was asked for";
  } else {
    on_gpu = is_faster_on_gpu(work);
  }
  backend_ = on_gpu ? state_of(context).cuda.get() : &cpu_;
  report_.backend = on_gpu ? "cuda" : "cpu";
}

bool Job::has_working_gpu() {
  ContextState& state = state_of(context_);
  const CudaStatus cuda = context_.cuda();
  if (cuda.available && state.shortage.empty()) return true;
  report_.reason = cuda.available ? state.shortage : cuda.reason;
  const bool is_fallback = cuda.available || state.has_gpu_failed;
  if (is_fallback && options_.on_fallback && !std::exchange(state.has_told_of_fallback, true))
    options_.on_fallback(report_.reason);
  return false;
}

bool Job::is_faster_on_gpu(const Work& work) {
  const ContextState& state = state_of(context_);
  if (std::getenv("HETRA_PREFER_GPU") != nullptr || state.has_gpu_failed || !state.shortage.empty()) {
    report_.reason = "HETRA_PREFER_GPU is set";
    return has_working_gpu();
  }
  // A replacement has no driver to start.
  const bool starts_quickly = has_started_cuda || backend::cuda_is_replaced();
  report_.reason = "the job is too small to gain from a GPU";
  if (work.operations < (starts_quickly ? kLeastOperations : kLeastOperationsToStart)) return false;
  if (!backend::cuda_is_installed(module_folder())) return has_working_gpu();
  const std::string settings = fmt::format(" {} {}", options_.threads, options_.memory_budget);
  const double on_cpu = seconds_at_work(cpu_, work, settings);
  if ((!starts_quickly && on_cpu < kSecondsToStartCuda) || !has_working_gpu()) return false;
  // Where the copies alone take too long, the GPU's kernels need not be loaded and tried.
  double on_gpu = seconds_in_transit(*state.cuda, work, settings);
  const bool is_priced = on_gpu < on_cpu;
  if (is_priced) on_gpu += seconds_at_work(*state.cuda, work, settings);
  report_.reason = fmt::format("at their measured speeds the CPU would take {:.2g} s, and the GPU {}{:.2g} s",
                               on_cpu, is_priced ? "" : "over ", on_gpu);
  return on_gpu < on_cpu;
}

backend::Backend& Job::backend_for(double operations) const {
  return operations < kLeastOperations ? cpu_ : *backend_;
}

Job Job::collective(const Context& context, const Work& work, Location inputs) {
  Job job(context, work, inputs);
  job.ranks_ = job.options_.communicator;
  return job;
}

Index Job::rows_at_once(Index bytes_each) const {
  const std::size_t left = std::min(cpu_.budget - cpu_.used, backend_->budget - backend_->used);
  return std::max<Index>(1, static_cast<Index>(left / 4) / bytes_each);
}

void Job::require_memory(double bytes, std::string_view purpose) const {
  hetra::require_memory(bytes, purpose, cpu_.budget);
}

void Job::stage(std::string name) {
  end_stage();
  stage_range_ = profiler_range(name);
  report_.stages.push_back({std::move(name)});
  pulse();
}

void Job::progress(Index done, Index total) const {
  if (!report_.stages.empty())
    context_.pulse(report_.stages.back().name, static_cast<double>(done) / static_cast<double>(total));
}

Report Job::finish() {
  end_stage();
  return std::move(report_);
}

void Job::end_stage() {
  stage_range_.reset();
  const auto now = Clock::now();
  if (!report_.stages.empty())
    report_.stages.back().seconds = std::chrono::duration<double>(now - stage_start_).count();
  stage_start_ = now;
}

}  // namespace hetra
