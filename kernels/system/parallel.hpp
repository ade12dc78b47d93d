#pragma once

#include <algorithm>

#include "hetra/threads.hpp"

namespace hetra::backend {

/// How many threads a back end may use. A module cannot link to the library that opens it, and would compete
/// with it if it had helpers of its own, so the way to reach them comes along.
struct Threads {
  Threads() = default;
  Threads(int threads) : count(threads), share(&hetra::parallel_for) {}

  int count = 1;
  decltype(&hetra::parallel_for) share = nullptr;
};

/// Calls task(0) ... task(count - 1) in any order. Tasks write to separate places and their partial sums
/// are added in task order afterwards, so the number of threads never changes a result.
template <class Task>
void parallel_for(Threads threads, Index count, const Task& task) {
  if (threads.count > 1 && count > 1) return threads.share(threads.count, count, std::cref(task));
  for (Index i = 0; i < count; ++i) task(i);
}

/// Calls task(begin, end) on consecutive ranges of at most `length` that cover [0, count).
template <class Task>
void parallel_ranges(Threads threads, Index count, Index length, const Task& task) {
  parallel_for(threads, (count + length - 1) / length,
               [&](Index range) { task(range * length, std::min(count, (range + 1) * length)); });
}

}  // namespace hetra::backend
