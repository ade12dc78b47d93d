// Runs the shared tasks with a team of threads for each domain. A team's outputs, inputs and scratch lie in
// shared memory, whose bandwidth bounds these kernels, so global memory sees each row once. Only a domain
// that is too large for a whole block's shared memory has them in global memory.
#pragma once

#include "cuda/shared_tile.cuh"
#include "shared/domain_tasks.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cuda {

constexpr int kTaskThreads = 128;

/// Neighbouring threads: a power of two within a warp, or the whole block. All of a block's teams run the
/// same steps, so they can wait together.
struct Team {
  int size;
  int member;

  __device__ __forceinline__ void wait() const {
    if (size > kWarp) {
      __syncthreads();
    } else if (size > 1) {
      __syncwarp();
    }
  }

  template <class Body>
  __device__ __forceinline__ void each(int count, const Body& body) const {
    for (int i = member; i < count; i += size) body(i);
  }

  template <class Body>
  __device__ __forceinline__ void each_cell(int rows, int columns, const Body& body) const {
    along_rows(rows, body, [columns](int /*i*/) { return columns; });
  }

  template <class Body>
  __device__ __forceinline__ void each_lower(int order, const Body& body) const {
    along_rows(order, body, [](int i) { return i + 1; });
  }

  template <class Body>
  __device__ __forceinline__ void down_columns(int rows, int columns, const Body& body) const {
    each(columns, [&](int j) { Alone::each(rows, [&](int i) { body(i, j); }); });
  }

 private:
  /// Deals out the cells of rows of these lengths in turn, without a division.
  template <class Body, class Length>
  __device__ __forceinline__ void along_rows(int rows, const Body& body, const Length& length) const {
    for (int i = 0, j = member;; j += size) {
      for (; i < rows && j >= length(i); ++i) j -= length(i);
      if (i == rows) return;
      body(i, j);
    }
  }
};

/// How a launch lays out its teams.
struct TeamPlan {
  int team_size;
  int stride;  ///< cells from one team's to the next's
  Index blocks;
  double* scratch;  ///< every block's cells, if they are in global memory

  [[nodiscard]] HETRA_HOST_DEVICE int teams() const { return kTaskThreads / team_size; }
};

/// One thread's place in a block of teams.
template <class Task, bool IsShared>
class TeamWork {
 public:
  __device__ __forceinline__ TeamWork(const Task& task, const TeamPlan& plan)
      : team{plan.team_size, thread_index() % plan.team_size},
        number(thread_index() / plan.team_size),
        block_cells(IsShared ? dynamic_shared() : plan.scratch + block_index() * plan.stride),
        outputs(block_cells + number * plan.stride),
        task_(task) {}

  /// A team without a domain passes null, and works on zeros.
  __device__ __forceinline__ void run(Index segment, const double* row) const {
    const TaskShape shape = task_.shape();
    double* inputs = outputs + shape.outputs;
    team.each(shape.inputs, [&](int at) {
      if (IsShared && row != nullptr) {
        __pipeline_memcpy_async(inputs + at, row + shape.first_input + at, sizeof(double));
      } else {
        inputs[at] = row != nullptr ? row[shape.first_input + at] : 0;
      }
    });
    await_copies();
    team.wait();
    task_.template run<ScalarMath>(team, segment, inputs, inputs + shape.inputs, outputs);
    team.wait();
  }

  Team team;
  int number;  ///< of the team, within the block
  double* block_cells;
  double* outputs;

 private:
  const Task& task_;
};

template <class Task, bool IsShared>
__global__ void __launch_bounds__(kTaskThreads)
    map_task(Task task, Rows<const double> rows, TeamPlan plan, double* out) {
  const TeamWork<Task, IsShared> work(task, plan);
  const int outputs = task.shape().outputs;
  for (Index first = block_index() * plan.teams(); first < rows.count; first += plan.blocks * plan.teams()) {
    const Index domain = first + work.number;
    work.run(0, domain < rows.count ? rows[domain] : nullptr);
    work.team.each(domain < rows.count ? outputs : 0,
                   [&](int at) { out[domain * outputs + at] = work.outputs[at]; });
  }
}

struct PieceList {
  const Piece* pieces;
  Index count;
  const Index* members;
};

/// A block takes a piece at a time. Each team sums over its own domains, and then each thread over all teams
/// for its share of the outputs.
template <class Task, bool IsShared>
__global__ void __launch_bounds__(kTaskThreads)
    sum_task(Task task, Rows<const double> rows, PieceList list, TeamPlan plan, double* partials) {
  const TeamWork<Task, IsShared> work(task, plan);
  const int outputs = task.shape().outputs;
  for (Index index = block_index(); index < list.count; index += plan.blocks) {
    const Piece piece = list.pieces[index];
    const Index end = piece.begin + piece.count;
    work.team.each(outputs, [&](int at) { work.outputs[at] = 0; });
    for (Index first = piece.begin; first < end; first += plan.teams()) {
      const Index i = first + work.number;
      work.run(piece.segment, i < end ? rows[list.members != nullptr ? list.members[i] : i] : nullptr);
    }
    __syncthreads();
    for (int at = thread_index(); at < outputs; at += kTaskThreads) {
      double total = 0;
      for (int team = 0; team < plan.teams(); ++team) total += work.block_cells[team * plan.stride + at];
      partials[index * outputs + at] = total;
    }
    __syncthreads();
  }
}

}  // namespace hetra::backend::cuda
