// Runs the shared tasks with a thread for each domain. A block's scratch is in global memory, interleaved so
// that its threads touch neighbouring addresses; any size of task fits. The caches bound these kernels.
#pragma once

#include <cmath>

#include "cuda/threads.cuh"
#include "shared/domain_tasks.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cuda {

constexpr int kTaskThreads = 128;

struct ScalarMath {
  using Value = double;

  HETRA_HOST_DEVICE static double sqrt(double x) { return std::sqrt(x); }
  HETRA_HOST_DEVICE static double log(double x) { return std::log(x); }
  HETRA_HOST_DEVICE static double exp(double x) { return std::exp(x); }
  HETRA_HOST_DEVICE static double if_greater(double a, double b, double yes, double no) {
    return a > b ? yes : no;
  }
};

/// One thread's numbers among its block's.
struct Interleaved {
  double* first;

  HETRA_HOST_DEVICE double& operator[](Index at) const { return first[at * kTaskThreads]; }
  HETRA_HOST_DEVICE Interleaved operator+(Index count) const { return {first + count * kTaskThreads}; }
};

HETRA_HOST_DEVICE Index cells_per_thread(const TaskShape& shape) {
  return shape.outputs + shape.inputs + shape.scratch;
}

/// Copies a domain's inputs, which the task reads many times, to behind its outputs, and runs it.
template <class Task>
__device__ void run_task(const Task& task, Index segment, const double* row, Interleaved cells) {
  const TaskShape shape = task.shape();
  const Interleaved inputs = cells + shape.outputs;
  for (int at = 0; at < shape.inputs; ++at) inputs[at] = row[shape.first_input + at];
  task.template run<ScalarMath>(segment, inputs, inputs + shape.inputs, cells);
}

template <class Task>
__global__ void __launch_bounds__(kTaskThreads)
    map_task(Task task, Rows<const double> rows, Index blocks, double* scratch, double* out) {
  const TaskShape shape = task.shape();
  const Interleaved cells{scratch + block_index() * cells_per_thread(shape) * kTaskThreads + thread_index()};
  for (Index domain = block_index() * kTaskThreads + thread_index(); domain < rows.count;
       domain += blocks * kTaskThreads) {
    run_task(task, 0, rows[domain], cells);
    for (int at = 0; at < shape.outputs; ++at) out[domain * shape.outputs + at] = cells[at];
  }
}

struct PieceList {
  const Piece* pieces;
  Index count;
  const Index* members;
};

/// A block takes a piece at a time. Each thread sums over its own domains, and then over all threads for its
/// share of the outputs.
template <class Task>
__global__ void __launch_bounds__(kTaskThreads) sum_task(Task task, Rows<const double> rows, PieceList list,
                                                         Index blocks, double* scratch, double* partials) {
  const TaskShape shape = task.shape();
  double* block_cells = scratch + block_index() * cells_per_thread(shape) * kTaskThreads;
  const Interleaved cells{block_cells + thread_index()};
  for (Index index = block_index(); index < list.count; index += blocks) {
    const Piece piece = list.pieces[index];
    for (int at = 0; at < shape.outputs; ++at) cells[at] = 0;
    for (Index i = piece.begin + thread_index(); i < piece.begin + piece.count; i += kTaskThreads) {
      run_task(task, piece.segment, rows[list.members != nullptr ? list.members[i] : i], cells);
    }
    __syncthreads();
    for (Index at = thread_index(); at < shape.outputs; at += kTaskThreads) {
      double total = 0;
      for (int thread = 0; thread < kTaskThreads; ++thread) total += block_cells[at * kTaskThreads + thread];
      partials[index * shape.outputs + at] = total;
    }
    __syncthreads();
  }
}

}  // namespace hetra::backend::cuda
