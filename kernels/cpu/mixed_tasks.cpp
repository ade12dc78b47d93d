// A task's innermost loops are over a level's effects, a row's sparse entries or a block's columns, which are
// mostly one or two. So each task is compiled again for the usual shapes: its copy gets those sizes as
// constants, and the loops then vanish.
#include "cpu/mixed_tasks.hpp"

#include "cpu/lane_thread.hpp"

namespace hetra::backend::cpu {
namespace {

constexpr Index kAny = -1;

/// An unknown's lists are short and point all over the rows, so the processor cannot foresee those of the
/// next.
void prefetch_lists(const AssembleSchur& task, Index a) {
  constexpr Index kMost = 64;
  const auto some = [&](const Lists& lists) {
    return std::span(lists.items + lists.starts[a], std::min(kMost, lists.starts[a + 1] - lists.starts[a]));
  };
  for (const Place entry : some(task.entries_of)) {
    const Index i = task.row_of(entry);
    __builtin_prefetch(task.expansions.weights + i);
    __builtin_prefetch(task.rows.entries[i] + task.rows.q);
    if (task.dense() > 0) __builtin_prefetch(task.columns + i * task.dense());
  }
  for (const Place coupling : some(task.couplings_of)) {
    __builtin_prefetch(task.blocks + coupling * task.rows.q);
    __builtin_prefetch(task.regressions + coupling * task.rows.q);
  }
}

template <class Task>
void run_each(const Task& task, Index begin, Index end, Index columns) {
  for (Index i = begin; i < end; ++i) {
    if constexpr (std::same_as<Task, AssembleSchur>) {
      if (i + 1 < end) prefetch_lists(task, task.pieces[i + 1].unknown);
    }
    for (Index j = 0; j < columns; ++j) {
      if constexpr (TeamTask<Task>) {
        task(LaneThread{}, i, j);
      } else {
        task(i, j);
      }
    }
  }
}

/// Two lanes would gain jets little, and with SSE2 alone GCC 12 cannot compile their choices.
template <class Entry>
using ThreadFor = std::conditional_t<std::same_as<Entry, ByJets> && kGroup == 2, OneThread, LaneThread>;

/// Calls use(some) on all those rows.
template <class Entry, class Use>
void for_some_rows(Index begin, Index end, const Use& use) {
  sum_over_rows(ThreadFor<Entry>{}, begin, end, [&](auto some) {
    use(some);
    return typename decltype(some)::Math::Number{};
  });
}

void run_each(const ExpandLevelsByJets& task, Index begin, Index end, Index /*one*/) {
  for (Index level = begin; level < end; ++level) task(ThreadFor<ByJets>{}, level, 0);
}

void run_each(const EvaluateNodes& task, Index begin, Index end, Index nodes) {
  with_entry(task.outcomes.family, [&]<class Entry>(Entry /*entry*/) {
    for (Index level = begin; level < end; ++level) {
      for (Index k = 0; k < nodes; ++k) task.run<Entry>(ThreadFor<Entry>{}, level, k);
    }
  });
}

void run_each(const AverageNodes& task, Index begin, Index end, Index /*one*/) {
  with_entry(task.outcomes.family, [&]<class Entry>(Entry /*entry*/) {
    for_some_rows<Entry>(begin, end, [&](auto some) { task.run<Entry>(some); });
  });
}

[[gnu::flatten]] void run_in_lanes(const NuisanceSlopes& task, Index begin, Index end) {
  for_some_rows<ByJets>(begin, end, [&](auto some) { task.run(some); });
}

template <Index Effects, Index Sparse, class Task>
[[gnu::flatten, gnu::noinline]] void run_shaped(Task task, Index begin, Index end, Index columns) {
  if constexpr (Effects != kAny) task.rows.q = Effects;
  if constexpr (Sparse != kAny) task.rows.entries.width = Effects + Sparse;
  run_each(
      task, begin, end,
      OneOf<Task, EvaluateNodes, CoupleColumns, PullCouplings, CompleteLevels, SubstituteBack> ? columns : 1);
}

template <Index Width>
[[gnu::flatten, gnu::noinline]] void run_bordered(CompleteComponents task, Index begin, Index end) {
  if constexpr (Width != kAny) task.border.width = Width;
  run_each(task, begin, end, 1);
}

void run_in_shape(const CompleteComponents& task, Index begin, Index end, Index /*one*/) {
  constexpr std::array kByWidth{run_bordered<2>, run_bordered<3>, run_bordered<4>, run_bordered<5>,
                                run_bordered<kAny>};
  kByWidth.at(std::min(task.border.width - 2, std::ssize(kByWidth) - 1))(task, begin, end);
}

template <class Task>
void run_in_shape(const Task& task, Index begin, Index end, Index columns) {
  // The others look at no sparse entry.
  constexpr bool kMeetsSparse =
      OneOf<Task, PredictRows, CoupleUnknowns, AssembleSchur, RowVariances, ReduceScores, AssembleNeighbours>;
  const Index q = task.rows.q;
  if constexpr (kMeetsSparse) {
    const Index sparse = task.rows.sparse();
    if (q == 1 && sparse == 0) return run_shaped<1, 0>(task, begin, end, columns);
    if (q == 1 && sparse == 1) return run_shaped<1, 1>(task, begin, end, columns);
    if (q == 1 && sparse == 2) return run_shaped<1, 2>(task, begin, end, columns);
    if (q == 2 && sparse == 2) return run_shaped<2, 2>(task, begin, end, columns);
  }
  if (q == 1) return run_shaped<1, kAny>(task, begin, end, columns);
  if (q == 2) return run_shaped<2, kAny>(task, begin, end, columns);
  run_shaped<kAny, kAny>(task, begin, end, columns);
}

// The tasks on blocks take a whole row at a time, in vectors.

template <Index Width>
[[gnu::noinline]] void run_block(const MultiplySparse& task, Index begin, Index end) {
  constexpr Index kAhead = 24;
  const Lists lists = task.lists;
  const double* block = task.block.data;
  const Index last = lists.starts[end] - 1;
  for (Index i = begin; i < end; ++i) {
    using Row = Eigen::Array<double, Width, 1>;
    Row sums = Row::Zero();
    for (Index at = lists.starts[i]; at < lists.starts[i + 1]; ++at) {
      if constexpr (Width > 1) __builtin_prefetch(block + lists.items[std::min(at + kAhead, last)] * Width);
      sums += task.values[at] * Row::Map(block + lists.items[at] * Width);
    }
    sums *= task.scale;
    if (task.start != nullptr) sums += Row::Map(task.start + i * Width);
    Row::Map(task.out + i * Width) = sums;
  }
}

template <Index Width>
[[gnu::noinline]] void run_block(const SampleProduct& task, Index begin, Index end) {
  using Row = Eigen::Array<double, Width, 1>;
  for (Index i = begin; i < end; ++i) {
    const Row left = task.scale * Row::Map(task.left[i]);
    for (Index at = task.lists.starts[i]; at < task.lists.starts[i + 1]; ++at)
      task.out[task.places != nullptr ? task.places[at] : at] +=
          (left * Row::Map(task.right.data + task.lists.items[at] * Width)).sum();
  }
}

template <Index Width>
[[gnu::noinline]] void run_block(const SumProducts& task, Index begin, Index end) {
  if constexpr (Width == 1) return run_each(task, begin, end, 1);
  using Row = Eigen::Array<double, Width, 1>;
  for (Index chunk = begin; chunk < end; ++chunk) {
    Row sums = Row::Zero();
    for (Index i = task.chunks.begin(chunk); i < task.chunks.end(chunk); ++i)
      sums += Row::Map(task.left.data + i * Width) * Row::Map(task.right + i * Width);
    Row::Map(task.out + chunk * Width) = sums;
  }
}

template <Index Width>
[[gnu::noinline]] void run_block(const StepColumns& task, Index begin, Index end) {
  using Row = Eigen::Array<double, Width, 1>;
  const Row lengths = Row::Map(task.lengths);
  const double *start = task.start.data, *step = task.step;
  double* out = task.out;
  for (Index at = begin * Width; at < end * Width; at += Width)
    Row::Map(out + at) = Row::Map(start + at) + lengths * Row::Map(step + at);
}

}  // namespace

template <RepeatedTask Task>
void run_repeated(const Task& task, Index begin, Index end, Index columns) {
  if constexpr (std::same_as<Task, NuisanceSlopes>) {
    run_in_lanes(task, begin, end);
  } else if constexpr (requires { task.rows; }) {
    run_in_shape(task, begin, end, columns);
  } else {
    Index width = columns;
    if constexpr (std::same_as<Task, SampleProduct>) width = task.left.width;
    if (width == 1) return run_block<1>(task, begin, end);
    if (width == kBlockColumns / 2) return run_block<kBlockColumns / 2>(task, begin, end);
    if (width == kBlockColumns) return run_block<kBlockColumns>(task, begin, end);
    run_each(task, begin, end, columns);
  }
}

template void run_repeated(const PredictRows&, Index, Index, Index);
template void run_repeated(const ExpandLevels&, Index, Index, Index);
template void run_repeated(const ExpandLevelsByJets&, Index, Index, Index);
template void run_repeated(const NuisanceSlopes&, Index, Index, Index);
template void run_repeated(const EvaluateNodes&, Index, Index, Index);
template void run_repeated(const AverageNodes&, Index, Index, Index);
template void run_repeated(const CompleteNodes&, Index, Index, Index);
template void run_repeated(const CoupleUnknowns&, Index, Index, Index);
template void run_repeated(const CoupleColumns&, Index, Index, Index);
template void run_repeated(const ReduceColumns&, Index, Index, Index);
template void run_repeated(const AssembleSchur&, Index, Index, Index);
template void run_repeated(const CompleteComponents&, Index, Index, Index);
template void run_repeated(const PullCouplings&, Index, Index, Index);
template void run_repeated(const CompleteLevels&, Index, Index, Index);
template void run_repeated(const RowVariances&, Index, Index, Index);
template void run_repeated(const SolveLevels&, Index, Index, Index);
template void run_repeated(const ReduceScores&, Index, Index, Index);
template void run_repeated(const SubstituteBack&, Index, Index, Index);
template void run_repeated(const AssembleNeighbours&, Index, Index, Index);
template void run_repeated(const MultiplySparse&, Index, Index, Index);
template void run_repeated(const SampleProduct&, Index, Index, Index);
template void run_repeated(const SumProducts&, Index, Index, Index);
template void run_repeated(const StepColumns&, Index, Index, Index);

}  // namespace hetra::backend::cpu
