// Runs the shared tasks with a different domain in each vector lane, or hands them to blocked_tasks.hpp.
#include <algorithm>
#include <vector>

#include "cpu/blocked_tasks.hpp"
#include "cpu/lanes.hpp"
#include "cpu/operations.hpp"
#include "shared/segments.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {
namespace {

// Two vectors: with more, a domain of twenty terms no longer fits the first-level cache.
constexpr Index kDomains = 2 * kLanes<double>;

struct LaneMath {
  using Value = Eigen::Array<double, kDomains, 1>;

  static Value sqrt(const Value& x) { return x.sqrt(); }
  static Value log(const Value& x) { return x.log(); }
  static Value exp(const Value& x) { return x.exp(); }
  static Value if_greater(const Value& a, const Value& b, const Value& yes, const Value& no) {
    Value result;
    for (Index at = 0; at < kDomains; at += kLanes<double>) {
      store(&result[at],
            load(&a.data()[at]) > load(&b.data()[at]) ? load(&yes.data()[at]) : load(&no.data()[at]));
    }
    return result;
  }
};

using Cell = LaneMath::Value;

/// One thread's inputs, scratch and outputs for a task.
template <class Task>
class Batch {
 public:
  Batch(const Task& task, Rows<const double> rows, const Index* members)
      : task_(task),
        shape_(task.shape()),
        rows_(rows),
        members_(members),
        cells_(shape_.cells(), Cell::Zero()),
        zeros_(shape_.first_input + shape_.inputs),
        spare_(shape_.outputs) {}

  /// Runs domains [first, first + count) of the list. Spare lanes get zeros.
  [[gnu::flatten]] void run(Index segment, Index first, Index count) {
    Cell* inputs = cells_.data() + shape_.outputs;
    const int skipped = shape_.first_input;
    for (Index lane = 0; lane < kDomains; lane += kGroup) {
      to_lanes(group_of(rows_, members_, first + lane, count - lane, std::as_const(zeros_).data()), skipped,
               skipped + shape_.inputs,
               [=](int at, Lanes lanes) { store(&inputs[at - skipped][lane], lanes); });
    }
    task_.template run<LaneMath>(Alone(), segment, inputs, inputs + shape_.inputs, cells_.data());
  }

  /// Writes the last run's outputs to so many rows.
  void write(double* out, Index count) {
    for (Index lane = 0; lane < count; lane += kGroup) {
      from_lanes(
          group_of(Rows<double>{out, count, shape_.outputs}, nullptr, lane, count - lane, spare_.data()),
          shape_.outputs, [&](int at) { return load(&cells_[at][lane]); });
    }
  }

  [[nodiscard]] double total(Index at) const { return cells_[at].sum(); }

 private:
  const Task& task_;
  TaskShape shape_;
  Rows<const double> rows_;
  const Index* members_;
  std::vector<Cell> cells_;
  std::vector<double> zeros_, spare_;
};

/// Follows from the sizes alone, so that the order of summation does not depend on the threads.
Index piece_length(Index domains, const TaskShape& shape) {
  return round_up(std::max<Index>(shape.inputs > 1000 ? 128 : 256, ceil_div(domains, 256)), kDomains);
}

template <class Task>
bool suits_blocks(const Task& task) {
  if constexpr (requires { task.whitening; }) {
    return task.whitening.q >= kLeastBlockedTerms;
  } else if constexpr (requires { task.components; }) {
    return task.components.q >= kLeastBlockedTerms;
  } else {
    return task.q >= kLeastBlockedTerms;
  }
}

template <class Task>
void map_with(Threads threads, const Task& task, Rows<const double> rows, double* out) {
  const Index outputs = task.shape().outputs;
  parallel_ranges(threads, rows.count, piece_length(rows.count, task.shape()), [&](Index begin, Index end) {
    if constexpr (requires { map_blocked(task, rows, begin, end, out); }) {
      if (suits_blocks(task)) return map_blocked(task, rows, begin, end, out);
    }
    Batch batch(task, rows, nullptr);
    for (Index first = begin; first < end; first += kDomains) {
      const Index count = std::min(kDomains, end - first);
      batch.run(0, first, count);
      batch.write(out + first * outputs, count);
    }
  });
}

template <class Task>
void sum_with(Threads threads, const Task& task, Rows<const double> rows, const DomainSegments& segments,
              double* out) {
  const Index outputs = task.shape().outputs;
  const Index domains = segments.offsets.back();
  const Index length = piece_length(domains, task.shape());
  const Pieces pieces(segments.offsets, length);
  std::vector<double> partials(pieces.size() * outputs);
  parallel_for(domains > length ? threads : Threads(), pieces.size(), [&](Index index) {
    const Piece& piece = pieces.items[index];
    double* sums = partials.data() + index * outputs;
    if constexpr (requires { sum_blocked(task, rows, segments.members, piece, sums); }) {
      if (suits_blocks(task)) return sum_blocked(task, rows, segments.members, piece, sums);
    }
    Batch batch(task, rows, segments.members);
    for (Index done = 0; done < piece.count; done += kDomains) {
      batch.run(piece.segment, piece.begin + done, std::min(kDomains, piece.count - done));
    }
    for (Index at = 0; at < outputs; ++at) sums[at] = batch.total(at);
  });
  pieces.add_up(partials.data(), outputs, out);
}

}  // namespace

void map_domains(Threads threads, const DomainMap& task, Rows<const double> rows, double* out) {
  std::visit([&](const auto& chosen) { map_with(threads, chosen, rows, out); }, task);
}

void sum_domains(Threads threads, const DomainSum& task, Rows<const double> rows,
                 const DomainSegments& segments, double* out) {
  std::visit([&](const auto& chosen) { sum_with(threads, chosen, rows, segments, out); }, task);
}

}  // namespace hetra::backend::cpu
