// The teams of shared/item_team.hpp that are a warp or a block.
#pragma once

#include <cstdint>

#include "cuda/for_each.cuh"
#include "cuda/threads.cuh"
#include "shared/item_team.hpp"
#include "shared/krylov_tasks.hpp"

namespace hetra::backend::cuda {

constexpr int kItemBlock = 512;

template <int Size>
struct ItemTeam {
  static constexpr int kSize = Size;
  static constexpr int kThreads = Size == kWarp ? 4 * kWarp : Size;

  __device__ __forceinline__ static int member() { return thread_index() % Size; }

  __device__ __forceinline__ static void wait() {
    if constexpr (Size == kWarp) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  template <class Body>
  __device__ __forceinline__ static void once(const Body& body) {
    if (member() == 0) body();
  }

  template <class Body>
  __device__ __forceinline__ static void each(Index begin, Index end, const Body& body) {
    for (Index i = begin + member(); i < end; i += Size) body(i);
  }

  template <class Term>
  __device__ __forceinline__ static double sum(Index begin, Index end, const Term& term) {
    double own = 0;
    each(begin, end, [&](Index i) { own += term(i); });
    return reduce_over<Size>(own, [](double a, double b) { return a + b; });
  }

  template <class Test>
  __device__ __forceinline__ static bool any(Index begin, Index end, const Test& test) {
    return sum(begin, end, [&](Index i) { return test(i) ? 1.0 : 0.0; }) > 0;
  }

  template <class Term>
  __device__ __forceinline__ static void add_sums(Index begin, Index end, Index count, double* out,
                                                  const Term& term) {
    for (Index k = 0; k < count; ++k) {
      const double total = sum(begin, end, [&](Index i) { return term(i, k); });
      once([&] { out[k] += total; });
    }
  }

  /// The first warp takes 32 addends at a time, and the first lane with each place adds all that are for it.
  template <class Rule>
  __device__ __forceinline__ static void scatter(Index begin, Index end, Index count, const Rule& addend) {
    for (Index at = 0; at < (end - begin) * count; at += kWarp) {
      if (member() < kWarp) {
        const Index own = at + member();
        add_together(own < (end - begin) * count ? addend(begin + own / count, own % count) : Addend{});
      }
      wait();
    }
  }

 private:
  __device__ __forceinline__ static void add_together(const Addend& own) {
    const auto place = static_cast<long long>(reinterpret_cast<std::intptr_t>(own.place));
    bool is_first = own.place != nullptr;
    double total = 0;
    for (int lane = 0; lane < kWarp; ++lane) {
      const double value = from_lane(own.value, lane);
      if (from_lane(place, lane) != place) continue;
      total += value;
      is_first = is_first && lane >= lane_index();
    }
    if (is_first) *own.place += total;
  }
};

/// Neighbouring teams take neighbouring columns. The latency of gathers bounds it.
template <class Team, class Task>
__global__ void __launch_bounds__(Team::kThreads) run_in_teams(Task task, Index rows, Index columns) {
  const Index at = (block_index() * Team::kThreads + thread_index()) / Team::kSize;
  if (at < rows * columns) task(Team{}, at / columns, at % columns);
}

/// Queues every item of the task's grid, in the teams that suit it.
template <class Task>
void run_items(Device& device, const Task& task, Index rows, Index columns) {
  if constexpr (TeamTask<Task>) {
    using Warp = ItemTeam<kWarp>;
    if constexpr (!requires { Task::kKeepsToWarps; }) {
      if (task.list_length() > kListOfWarp)
        return device.launch(run_in_teams<ItemTeam<kItemBlock>, Task>, rows * columns, kItemBlock, task, rows,
                             columns);
    }
    if (task.list_length() > kListOfThread)
      return device.launch(run_in_teams<Warp, Task>, ceil_div(rows * columns * kWarp, Warp::kThreads),
                           Warp::kThreads, task, rows, columns);
  }
  // Neighbouring threads take neighbouring columns, so a row-major table is read in whole lines.
  for_each_index(device, rows * columns,
                 [=] __device__(Index at) { run_item(task, at / columns, at % columns); });
}

}  // namespace hetra::backend::cuda
