#include "core/job.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "core/context_state.hpp"

namespace hetra {
namespace {

// About half a second on two cores, which is the order of what starting CUDA costs.
constexpr double kOperationsWorthAGpu = 2e10;

}  // namespace

Job::Job(const Context& context, double operations, Location inputs)
    : context_(context), options_(context.state_->options), cpu_(*context.state_->cpu) {
  bool on_gpu = options_.device == Device::Cuda;
  if (inputs == Location::Device) {
    require(options_.device != Device::Cpu, "the data are on the GPU, and the context is for the CPU");
    if (!context.cuda().available) throw DeviceError("CUDA is not available: " + context.cuda().reason);
    on_gpu = true;
    report_.reason = "the data are on the GPU";
  } else if (options_.device != Device::Auto) {
    report_.reason = "it was asked for";
  } else if (operations < kOperationsWorthAGpu) {
    report_.reason = "the job is too small to gain from a GPU";
  } else {
    const CudaStatus cuda = context.cuda();
    on_gpu = cuda.available;
    report_.reason = on_gpu ? "the job is large" : cuda.reason;
  }
  backend_ = on_gpu ? context.state_->cuda.get() : context.state_->cpu.get();
  report_.backend = on_gpu ? "cuda" : "cpu";
}

Job Job::collective(const Context& context, double operations, Location inputs) {
  Job job(context, operations, inputs);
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
