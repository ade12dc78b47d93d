#include <algorithm>

#include "buffer.hpp"
#include "cuda/operations.hpp"
#include "cuda/part_sums.hpp"
#include "cuda/task_kernels.cuh"

namespace hetra::backend::cuda {
namespace {

constexpr Index kMostBlocks = 1024;

/// As many as there is work for, within 1 GiB of scratch.
Index block_count(const TaskShape& shape, Index wanted) {
  return std::clamp<Index>((Index{1} << 27) / (cells_per_thread(shape) * kTaskThreads), 1,
                           std::min(wanted, kMostBlocks));
}

template <class Task>
void map_with(Device& device, const Task& task, Rows<const double> rows, double* out) {
  const Index blocks = block_count(task.shape(), ceil_div(rows.count, kTaskThreads));
  const Buffer<double> scratch(device, blocks * kTaskThreads * cells_per_thread(task.shape()));
  device.launch(map_task<Task>, blocks, kTaskThreads, task, rows, blocks, scratch.data(), out);
}

template <class Task>
void sum_with(Device& device, const Task& task, Rows<const double> rows, const DomainSegments& segments,
              double* out) {
  const Pieces pieces(segments.offsets,
                      round_up(ceil_div(segments.offsets.back(), kMostBlocks), kTaskThreads));
  const Index blocks = block_count(task.shape(), pieces.size());
  const Buffer items(device, pieces.items);
  const Buffer<double> scratch(device, blocks * kTaskThreads * cells_per_thread(task.shape()));
  const Buffer<double> partials(device, pieces.size() * task.shape().outputs);
  device.launch(sum_task<Task>, blocks, kTaskThreads, task, rows,
                PieceList{items.data(), pieces.size(), segments.members}, blocks, scratch.data(),
                partials.data());
  add_pieces(device, partials.data(), pieces, task.shape().outputs, out);
}

}  // namespace

void map_domains(Device& device, const DomainMap& task, Rows<const double> rows, double* out) {
  std::visit([&](const auto& chosen) { map_with(device, chosen, rows, out); }, task);
}

void sum_domains(Device& device, const DomainSum& task, Rows<const double> rows,
                 const DomainSegments& segments, double* out) {
  std::visit([&](const auto& chosen) { sum_with(device, chosen, rows, segments, out); }, task);
}

}  // namespace hetra::backend::cuda
