// Runs the shared tasks with a different domain in each vector lane.
#include <algorithm>
#include <vector>

#include "cpu/eigen.hpp"
#include "cpu/operations.hpp"
#include "cpu/parallel.hpp"
#include "cpu/simd.hpp"
#include "shared/segments.hpp"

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

using Lanes = LaneMath::Value;

/// One thread's inputs, scratch and outputs for a task.
template <class Task>
class Batch {
 public:
  Batch(const Task& task, Rows<const double> rows, const Index* members)
      : task_(task),
        shape_(task.shape()),
        rows_(rows),
        members_(members),
        cells_(shape_.cells(), Lanes::Zero()) {}

  /// Runs domains [first, first + count) of the list. Spare lanes get zeros.
  [[gnu::flatten]] void run(Index segment, Index first, Index count) {
    Lanes* inputs = cells_.data() + shape_.outputs;
    if (count < kDomains) std::fill_n(inputs, shape_.inputs, Lanes::Zero());
    for (Index lane = 0; lane < count; ++lane) {
      const double* row =
          rows_[members_ != nullptr ? members_[first + lane] : first + lane] + shape_.first_input;
      for (int at = 0; at < shape_.inputs; ++at) inputs[at][lane] = row[at];
    }
    task_.template run<LaneMath>(Alone(), segment, inputs, inputs + shape_.inputs, cells_.data());
  }

  [[nodiscard]] const Lanes& output(Index at) const { return cells_[at]; }

 private:
  const Task& task_;
  TaskShape shape_;
  Rows<const double> rows_;
  const Index* members_;
  std::vector<Lanes> cells_;
};

/// Follows from the count alone, so that the order of summation does not depend on the threads.
Index piece_length(Index domains) { return round_up(std::max<Index>(256, ceil_div(domains, 256)), kDomains); }

template <class Task>
void map_with(int threads, const Task& task, Rows<const double> rows, double* out) {
  const Index outputs = task.shape().outputs;
  parallel_ranges(threads, rows.count, piece_length(rows.count), [&](Index begin, Index end) {
    Batch batch(task, rows, nullptr);
    for (Index first = begin; first < end; first += kDomains) {
      const Index count = std::min(kDomains, end - first);
      batch.run(0, first, count);
      for (Index lane = 0; lane < count; ++lane) {
        for (Index at = 0; at < outputs; ++at) out[(first + lane) * outputs + at] = batch.output(at)[lane];
      }
    }
  });
}

template <class Task>
void sum_with(int threads, const Task& task, Rows<const double> rows, const DomainSegments& segments,
              double* out) {
  const Index outputs = task.shape().outputs;
  const Index domains = segments.offsets.back();
  const Pieces pieces(segments.offsets, piece_length(domains));
  std::vector<double> partials(pieces.size() * outputs);
  parallel_for(domains > 256 ? threads : 1, pieces.size(), [&](Index index) {
    const Piece& piece = pieces.items[index];
    Batch batch(task, rows, segments.members);
    for (Index done = 0; done < piece.count; done += kDomains) {
      batch.run(piece.segment, piece.begin + done, std::min(kDomains, piece.count - done));
    }
    for (Index at = 0; at < outputs; ++at) partials[index * outputs + at] = batch.output(at).sum();
  });
  pieces.add_up(partials.data(), outputs, out);
}

}  // namespace

void map_domains(int threads, const DomainMap& task, Rows<const double> rows, double* out) {
  std::visit([&](const auto& chosen) { map_with(threads, chosen, rows, out); }, task);
}

void sum_domains(int threads, const DomainSum& task, Rows<const double> rows, const DomainSegments& segments,
                 double* out) {
  std::visit([&](const auto& chosen) { sum_with(threads, chosen, rows, segments, out); }, task);
}

}  // namespace hetra::backend::cpu
