// Who works on one item of a grid whose items run through lists, such as a level's rows: on the CPU one
// thread, and on a GPU a thread, a warp or a block, as the task's `list_length` suggests.
//
// All members run the item's code and take the same branches. They share out the calls of `each`, `sum`,
// `any`, `add_sums` and `scatter`, and one of them runs `once`. What a member has written, or finished
// reading, holds for the others after `wait`. Sums are taken in a fixed order, so results repeat.
#pragma once

#include "shared/team.hpp"

namespace hetra::backend {

/// The longest lists that a GPU leaves to one thread, and to one warp.
constexpr Index kListOfThread = 12;
constexpr Index kListOfWarp = 768;

/// What to add where; nothing if the place is null.
struct Addend {
  double* place;
  double value;
};

/// What a member takes at a time in `sum_over_rows`. The CPU has a row in each vector lane instead.
struct OneRow {
  using Math = ScalarMath;
  Index row;

  template <class Get>
  [[nodiscard]] HETRA_HOST_DEVICE double gather(const Get& get) const {
    return get(row);
  }
  HETRA_HOST_DEVICE void store(double* all, double value, Index stride = 1) const {
    all[row * stride] = value;
  }
};

/// The team's `sum`, for a term that takes a `OneRow` or its like.
template <class Team, class Term>
HETRA_HOST_DEVICE double sum_over_rows(Team team, Index begin, Index end, const Term& term) {
  return team.sum(begin, end, [&](Index i) { return term(OneRow{i}); });
}

/// A team of one.
struct OneThread {
  HETRA_HOST_DEVICE static void wait() {}

  template <class Body>
  HETRA_HOST_DEVICE static void once(const Body& body) {
    body();
  }

  template <class Body>
  HETRA_HOST_DEVICE static void each(Index begin, Index end, const Body& body) {
    for (Index i = begin; i < end; ++i) body(i);
  }

  /// Every member gets the total.
  template <class Term>
  HETRA_HOST_DEVICE static double sum(Index begin, Index end, const Term& term) {
    double total = 0;
    for (Index i = begin; i < end; ++i) total += term(i);
    return total;
  }

  template <class Test>
  HETRA_HOST_DEVICE static bool any(Index begin, Index end, const Test& test) {
    while (begin < end && !test(begin)) ++begin;
    return begin < end;
  }

  /// Adds term(i, k) over all i to out[k], for k < count. The member of `once` does the writing.
  template <class Term>
  HETRA_HOST_DEVICE static void add_sums(Index begin, Index end, Index count, double* out, const Term& term) {
    if (count == 1) {
      *out += sum(begin, end, [&](Index i) { return term(i, 0); });
      return;
    }
    for (Index i = begin; i < end; ++i) {
      for (Index k = 0; k < count; ++k) out[k] += term(i, k);
    }
  }

  /// Adds addend(i, k) for all i and k < count, of which any may share a place. It ends with a wait.
  template <class Rule>
  HETRA_HOST_DEVICE static void scatter(Index begin, Index end, Index count, const Rule& addend) {
    for (Index i = begin; i < end; ++i) {
      for (Index k = 0; k < count; ++k) {
        const Addend own = addend(i, k);
        if (own.place != nullptr) *own.place += own.value;
      }
    }
  }
};

/// A task whose operator() takes a team before the item. `list_length` is that of the list in which a typical
/// entry lies, so that a few long lists among many short ones count for their work.
template <class Task>
concept TeamTask = requires(const Task& task) {
  task.list_length();
};

template <class Task>
HETRA_HOST_DEVICE void run_item(const Task& task, Index i, Index j) {
  if constexpr (TeamTask<Task>) {
    task(OneThread{}, i, j);
  } else {
    task(i, j);
  }
}

}  // namespace hetra::backend
