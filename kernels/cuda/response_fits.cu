// Fits a batch of responses in one launch. A warp takes a response from its rows to its errors, and then the
// next, so that the memory depends only on the number of warps.
#include <algorithm>

#include "buffer.hpp"
#include "cuda/operations.hpp"
#include "cuda/threads.cuh"
#include "shared/batch/fit.hpp"

namespace hetra::backend::cuda {
namespace {

constexpr int kFitThreads = 2 * kWarp;
// As many as the registers allow at 128 for each thread.
constexpr Index kWarpsOfMultiprocessor = 16;

struct WarpResponse : OneResponse {
  static constexpr int kMembers = kWarp;

  // The host's side of these is never called.
  HETRA_HOST_DEVICE static int member() {
#if defined(__CUDA_ARCH__) || !defined(__CUDACC__)
    return lane_index();
#else
    return 0;
#endif
  }
  HETRA_HOST_DEVICE static double total(double value) {
#if defined(__CUDA_ARCH__) || !defined(__CUDACC__)
    value = sum_over_lanes<kWarp>(value);
#endif
    return value;
  }
};

__global__ void __launch_bounds__(kFitThreads, kWarpsOfMultiprocessor* kWarp / kFitThreads)
    fit_in_warps(FitResponses task, MemberShare share, Rows<double> scratch) {
  const Index warp = (block_index() * kFitThreads + thread_index()) / kWarp;
  for (Index response = warp; warp < scratch.count && response < task.responses.count;
       response += scratch.count) {
    MemberMemory<WarpResponse> memory{share, {scratch[warp] + lane_index()}};
    fit_lanes(task, response, memory);
  }
}

}  // namespace

void fit_responses(Device& device, const FitResponses& task, const BatchDesign& on_host) {
  const auto needed = memory_for(task, on_host, kWarp);
  const Index cells = needed.used * kWarp;
  const Index warps =
      std::clamp<Index>(device.room<double>() / 2 / cells, 1,
                        std::min(task.responses.count, kWarpsOfMultiprocessor * device.multiprocessors()));
  const Buffer<double> scratch(device, warps * cells);
  device.launch(fit_in_warps, ceil_div(warps * kWarp, kFitThreads), kFitThreads, task, needed.share,
                Rows<double>{scratch.data(), warps, cells});
}

}  // namespace hetra::backend::cuda
