// Fits a batch of responses with a different one in each vector lane.
#include <atomic>

#include "buffer.hpp"
#include "cpu/lanes.hpp"
#include "cpu/operations.hpp"
#include "cpu/prefetcher.hpp"
#include "shared/batch/fit.hpp"

namespace hetra::backend::cpu {
namespace {

struct LaneResponses : VectorMath {
  static constexpr int kLanes = kGroup;
  static constexpr int kMembers = 1;

  static double lane(Lanes value, int lane) { return value[lane]; }
  template <class Get>
  static Lanes gather(const Get& get) {
    return in_lanes(get);
  }
  static int member() { return 0; }
  static Lanes total(Lanes value) { return value; }
};

/// The rows are then read in the order of their levels, which the processor could not foresee.
void prefetch(const BatchResponses& responses, Index first, Index rows) {
  const Picked<double>& cells = responses.cells;
  for (Index j = first; cells.row_stride == 1 && j < std::min(first + kGroup, responses.count); ++j) {
    const Index at = j * cells.column_stride;
    (cells.narrow != nullptr ? Prefetcher(cells.narrow + at, rows, 1) : Prefetcher(cells.data + at, rows, 1))
        .take_turn();
  }
}

}  // namespace

// Each worker takes the next responses when it is free, since some fits take far longer than others. Where
// the budget is short, fewer threads work.
void fit_responses(Threads threads, Memory& memory, const FitResponses& task) {
  const auto needed = memory_for(task, task.design, 1);
  const Index groups = ceil_div(task.responses.count, kGroup);
  const Index workers =
      std::clamp<Index>(memory.room<Lanes>() / needed.used, 1, std::min<Index>(threads.count, groups));
  const Buffer<double> scratch(memory, workers * needed.used * kGroup);
  std::atomic<Index> next = 0;
  parallel_for(threads, workers, [&](Index worker) {
    for (Index group = next++; group < groups; group = next++) {
      prefetch(task.responses, group * kGroup, task.design.values.count);
      MemberMemory<LaneResponses> own{needed.share,
                                      {reinterpret_cast<Lanes*>(scratch.data()) + worker * needed.used}};
      fit_lanes(task, group * kGroup, own);
    }
  });
}

}  // namespace hetra::backend::cpu
