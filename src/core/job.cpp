#include "core/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/checks.hpp"
#include "core/context_state.hpp"
#include "core/module_folder.hpp"
#include "loader.hpp"

namespace hetra {
namespace {

// Starting CUDA cannot be timed without paying for it. This is the usual order.
constexpr double kSecondsToStartCuda = 0.5;
// Below these, no CPU takes as long as that, or as a few round trips once CUDA has started.
constexpr double kLeastOperationsToStart = 1e9;
constexpr double kLeastOperations = 1e7;

}  // namespace

Job::Job(const Context& context, const Work& work, Location inputs)
    : context_(context), options_(context.state_->options), cpu_(*context.state_->cpu) {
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
  backend_ = on_gpu ? context.state_->cuda.get() : context.state_->cpu.get();
  report_.backend = on_gpu ? "cuda" : "cpu";
}

bool Job::is_faster_on_gpu(const Work& work) {
  const bool has_started = has_started_cuda;
  report_.reason = "the job is too small to gain from a GPU";
  if (work.operations < (has_started ? kLeastOperations : kLeastOperationsToStart)) return false;
  const std::string settings = fmt::format(" {} {}", options_.threads, options_.memory_budget);
  const auto on_cpu = [&] { return speeds_of(cpu_, settings).seconds_for(work); };
  if (!has_started && backend::cuda_is_installed(module_folder()) && on_cpu() < kSecondsToStartCuda)
    return false;
  if (const CudaStatus cuda = context_.cuda(); !cuda.available) {
    report_.reason = cuda.reason;
    return false;
  }
  const double on_gpu = speeds_of(*context_.state_->cuda, settings).seconds_for(work);
  report_.reason = fmt::format("at their measured speeds the CPU would take {:.2g} s, and the GPU {:.2g} s",
                               on_cpu(), on_gpu);
  return on_gpu < on_cpu();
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
  const auto now = Clock::now();
  if (!report_.stages.empty())
    report_.stages.back().seconds = std::chrono::duration<double>(now - stage_start_).count();
  stage_start_ = now;
}

}  // namespace hetra
