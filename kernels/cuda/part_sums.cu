#include "cuda/part_sums.hpp"
#include "cuda/threads.cuh"

namespace hetra::backend::cuda {
namespace {

constexpr int kThreads = 128;

__global__ void __launch_bounds__(kThreads) add_parts(const PartSum* tasks) {
  const PartSum task = tasks[block_index()];
  if (thread_index() >= task.size) return;
  double total = 0;
  for (Index part = 0; part < task.count; ++part) total += task.parts[part * task.stride + thread_index()];
  task.out[thread_index()] = total;
}

}  // namespace

void add_pieces(Device& device, const double* partials, const Pieces& pieces, Index outputs, double* out) {
  const Buffer first_pieces(device, pieces.first);
  device.run_grid(SumRows{{partials, pieces.size(), outputs},
                          {},
                          first_pieces.data(),
                          nullptr,
                          {out, pieces.segments(), outputs}},
                  pieces.segments(), outputs);
}

double* PartSums::parts_of(double* out, Index size, Index count) {
  if (count == 1) return out;
  double* parts = parts_.emplace_back(device_, count * size).data();
  for (Index at = 0; at < size; at += kThreads) sums_.add({parts + at, count, size, size - at, out + at});
  return parts;
}

void PartSums::run() { sums_.run(device_, add_parts, kThreads); }

}  // namespace hetra::backend::cuda
