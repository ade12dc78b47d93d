// The passes of shared/table_tasks.hpp. An item of theirs walks down one column, which suits a GPU. The long
// ones have a version here that gives the same numbers row by row, as memory is laid out.
#include <vector>

#include "cpu/mixed_tasks.hpp"
#include "cpu/operations.hpp"
#include "cpu/packed_points.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {
namespace {

/// Gives a table's rows as consecutive doubles, with zeros out to whole vectors.
class RowReader {
 public:
  RowReader(const Picked<double>& source, Index width)
      : source_(source), places_(width), row_(round_up(width, kLanes<double>)) {
    for (Index j = 0; j < width; ++j)
      places_[j] = (source.columns != nullptr ? source.columns[j] : j) * source.column_stride;
  }

  /// Row `coming` will be wanted soon.
  const double* read(Index i, Index coming) {
    source_.narrow != nullptr ? copy(source_.narrow, i, coming) : copy(source_.data, i, coming);
    return row_.data();
  }

  /// A value for each column, laid out likewise.
  [[nodiscard]] std::vector<double> padded(const double* values) const {
    std::vector<double> copy(row_.size());
    std::copy_n(values, places_.size(), copy.begin());
    return copy;
  }

 private:
  template <class T>
  void copy(const T* cells, Index i, Index coming) {
    const auto start = [&](Index row) {
      return cells + (source_.rows != nullptr ? source_.rows[row] : row) * source_.row_stride;
    };
    const T* row = start(i);
    const Index width = std::ssize(places_);
    if (source_.column_stride == 1) Prefetcher(start(coming), width, 1).take_turn();
    for (Index j = 0; j < width; ++j) row_[j] = row[places_[j]];
  }

  const Picked<double>& source_;
  std::vector<Index> places_;
  std::vector<double> row_;
};

/// Calls visit(i, its cells) on the rows from `begin` up to `end`.
template <class Visit>
void for_each_row(RowReader& reader, Index begin, Index end, const Visit& visit) {
  constexpr Index kAhead = 4;
  for (Index i = begin; i < end; ++i) visit(i, reader.read(i, std::min(i + kAhead, end - 1)));
}

/// The items (i, j) with i from `begin` up to `end`.
template <class Task>
[[gnu::noinline]] void run_items(const Task& task, Index begin, Index end, Index columns) {
  if constexpr (RepeatedTask<Task>) {
    run_repeated(task, begin, end, columns);
  } else {
    run_alone(task, begin, end, columns);
  }
}

/// The solver gathers single columns all the time.
void run_items(const CopyCells<double>& task, Index begin, Index end, Index columns) {
  const Picked<double> from = task.source;
  if (from.narrow != nullptr || from.columns != nullptr || task.origin != nullptr || columns > 1)
    return run_items<CopyCells<double>>(task, begin, end, columns);
  const Rows<double> out = task.out;
  for (Index i = begin; i < end; ++i)
    *out[i] = from.data[(from.rows != nullptr ? from.rows[i] : i) * from.row_stride];
}

void run_items(const ScaleCells& task, Index begin, Index end, Index columns) {
  RowReader reader(task.source, columns);
  for_each_row(reader, begin, end, [&](Index i, const double* row) {
    double* out = task.out[i];
    const double* mean = task.mean;
    const double* scale = task.scale;
#pragma omp simd
    for (Index j = 0; j < columns; ++j) out[j] = (row[j] - mean[j]) / scale[j];
    for (Index j = 0; j < columns; ++j) {
      if (!(scale[j] > 0)) out[j] = 0 * row[j];
    }
  });
}

void run_items(const SumRows& task, Index begin, Index end, Index columns) {
  if (columns < kLanes<double>) return run_items<SumRows>(task, begin, end, columns);
  for (Index chunk = begin; chunk < end; ++chunk) {
    double* out = task.out[chunk];
    std::fill_n(out, columns, 0.0);
    for (Index i = task.begin(chunk); i < task.end(chunk); ++i) {
      const double weight = task.weights != nullptr ? task.weights[i] : 1;
      const double* row = task.rows[i];
#pragma omp simd
      for (Index j = 0; j < columns; ++j) out[j] += weight * row[j];
    }
  }
}

void run_items(const FindExtremes& task, Index begin, Index end, Index columns) {
  RowReader reader(task.source, columns);
  const Index k = task.k;
  for (Index chunk = begin; chunk < end; ++chunk) {
    const Rows<double> found{task.out[chunk], columns, 2 * k + 1};
    std::fill_n(found.data, columns * found.width, HUGE_VAL);
    for (Index j = 0; j < columns; ++j)
      found[j][2 * k] = static_cast<double>(task.chunks.end(chunk) - task.chunks.begin(chunk));
    for_each_row(reader, task.chunks.begin(chunk), task.chunks.end(chunk),
                 [&](Index /*i*/, const double* row) {
                   for (Index j = 0; j < columns; ++j) {
                     double* own = found[j];
                     if (row[j] >= own[0] && -row[j] >= own[k]) continue;
                     if (std::isnan(row[j])) --own[2 * k];
                     if (row[j] < own[0]) task.replace_largest(own, row[j]);
                     if (-row[j] < own[k]) task.replace_largest(own + k, -row[j]);
                   }
                 });
  }
}

/// ((value clipped to [low, high] - centre) / (high - low))^power, in the whole units of SumPowers.
Vector<double> power_term(Vector<double> value, Vector<double> low, Vector<double> high,
                          Vector<double> centre, int power) {
  Vector<double> term = value < low ? low : value;
  term = ((term > high ? high : term) - centre) / (high - low);
  if (power >= 2) term *= term;
  if (power == 4) term *= term;
  // A missing cell gives NaN, and a constant column that or infinity.
  return term * 0 == 0 ? term * SumPowers::kUnit : Vector<double>{};
}

void run_items(const SumPowers& task, Index begin, Index end, Index columns) {
  using Lanes = Vector<double>;
  using Wholes = Index __attribute__((vector_size(HETRA_VECTOR_BYTES)));
  const auto truncated = [](Lanes values) {
    return __builtin_convertvector(__builtin_convertvector(values, Wholes), Lanes);
  };
  RowReader reader(task.source, columns);
  const auto lows = reader.padded(task.low);
  const auto highs = reader.padded(task.high);
  const auto centres = reader.padded(task.centre);
  for (Index chunk = begin; chunk < end; ++chunk) {
    // Whole numbers, which stay exact in chunks of up to 2^21 rows.
    std::vector<double> upper(lows.size());
    std::vector<double> lower(lows.size());
    for_each_row(
        reader, task.chunks.begin(chunk), task.chunks.end(chunk), [&](Index /*i*/, const double* row) {
          for (Index j = 0; j < columns; j += kLanes<double>) {
            const Lanes term =
                power_term(load(row + j), load(&lows[j]), load(&highs[j]), load(&centres[j]), task.power);
            const Lanes whole = truncated(term);
            store(&upper[j], load(&upper[j]) + whole);
            store(&lower[j], load(&lower[j]) + truncated((term - whole) * SumPowers::kUnit));
          }
        });
    for (Index j = 0; j < columns; ++j) {
      task.out[chunk][2 * j] = upper[j];
      task.out[chunk][2 * j + 1] = lower[j];
    }
  }
}

/// Distances from matrix products in single precision rule out nearly all rows, whatever their rounding. Only
/// the others' are taken directly.
class NeighbourFinder {
 public:
  NeighbourFinder(const FindNeighbours& task, Index probes)
      : task_(task),
        width_(task.rows.width),
        narrow_probes_(narrowed(task.probes.data, probes)),
        panels_({narrow_probes_.data(), probes, width_}, 1, Purpose::Values),
        probe_margins_(panels_.size() * Panels<float>::kWidth) {
    for (Index p = 0; p < probes; ++p) probe_margins_[p] = margin(&narrow_probes_[p * width_]);
  }

  void run(Index chunk) const {
    double* found = task_.out[chunk];
    std::fill_n(found, 4 * task_.probes.count, 0.0);
    for (Index p = 0; p < task_.probes.count; ++p) found[4 * p] = HUGE_VAL;
    std::vector<float> bounds(probe_margins_.size(), HUGE_VALF);  // the least distances with their margins
    Block<float> block(panels_);
    Strip<float> closeness;
    for (Index first = task_.chunks.begin(chunk); first < task_.chunks.end(chunk); first += kBlockRows) {
      const Index count = std::min(kBlockRows, task_.chunks.end(chunk) - first);
      const auto rows = narrowed(task_.rows[first], count);
      block.load_rows({rows.data(), count, width_}, 0, count);
      std::array<float, kBlockRows> margins;
      for (Index i = 0; i < count; ++i) margins[i] = margin(&rows[i * width_]);
      for (Index panel = 0; panel < panels_.size(); ++panel) {
        block.exponents(panel, closeness);
        for (Index i = 0; i < count; ++i)
          consider(first + i, panels_.piece(panel), closeness.row(i), margins[i], bounds.data(), found);
      }
    }
  }

 private:
  [[nodiscard]] std::vector<float> narrowed(const double* rows, Index count) const {
    return {rows, rows + count * width_};
  }

  /// This point's share of a bound on the error of a squared distance, from rounding it and from the sums.
  [[nodiscard]] float margin(const float* point) const {
    const float* origin = panels_.origin();
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (Index k = 0; k < width_; ++k) squares += point[k] * point[k] + origin[k] * origin[k];
    // The first product overflows before any distance can, and nothing is then ruled out.
    return static_cast<float>(width_ + 8) * squares * 1e-6F + 1e-30F;
  }

  void consider(Index row, const Piece& probes, const float* closeness, float margin, float* bounds,
                double* found) const {
    int near = 0;
#pragma omp simd reduction(+ : near)
    for (Index k = 0; k < probes.count; ++k)
      near += static_cast<int>(!(-closeness[k] - margin > bounds[probes.begin + k]));
    for (Index p = probes.begin; near > 0; ++p) {
      if (-closeness[p - probes.begin] - margin > bounds[p]) continue;
      --near;
      double* own = found + 4 * p;
      const double distance = task_.distance_below(task_.rows[row], task_.probes[p], own[0]);
      if (distance == 0 && ++own[2] == 1) own[3] = static_cast<double>(row);
      if (distance == 0 || distance >= own[0]) continue;
      own[0] = distance;
      own[1] = static_cast<double>(row);
      bounds[p] = static_cast<float>(distance) + probe_margins_[p];
    }
  }

  const FindNeighbours& task_;
  Index width_;
  std::vector<float> narrow_probes_;
  Panels<float> panels_;
  std::vector<float> probe_margins_;
};

void run_items(const FindNeighbours& task, Index begin, Index end, Index probes) {
  const NeighbourFinder finder(task, probes);
  for (Index chunk = begin; chunk < end; ++chunk) finder.run(chunk);
}

/// How many items are work enough for a thread.
template <class Task>
Index grain_of(const Task& task) {
  constexpr Index kCells = 8192;
  Index grain = requires { task.chunks; }
  ? 1 : kCells;
  if constexpr (requires { Task::kGrain; }) grain = Task::kGrain;
  if constexpr (std::is_same_v<Task, SumRows>) return ceil_div(8 * kCells, task.chunks.length);
  // A few long lists are as much work as many short ones.
  if constexpr (TeamTask<Task>) return std::min(grain, ceil_div(kCells, 1 + task.list_length()));
  return grain;
}

}  // namespace

void run_grid(Threads threads, const TableTask& task, Index rows, Index columns) {
  std::visit(
      [&](const auto& chosen) {
        parallel_ranges(threads, rows, ceil_div(grain_of(chosen), columns),
                        [&](Index begin, Index end) { run_items(chosen, begin, end, columns); });
      },
      task);
}

}  // namespace hetra::backend::cpu
