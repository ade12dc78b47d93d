// The passes over a table.
#include <array>
#include <cmath>

#include "check/probes.hpp"

namespace hetra::backend::check {
namespace {

constexpr Index kRows = 41;
constexpr Index kWidth = 35;
constexpr Index kPoints = 3;
constexpr Chunks kChunks{kRows, 16};
// No task writes more.
constexpr Index kResults = kRows * kWidth;

struct Grid {
  TableTask task;
  Index rows, columns;
};

std::vector<double> with_gaps(std::vector<double> values) {
  for (std::size_t at = 5; at < values.size(); at += 97) values[at] = NAN;
  return values;
}

std::vector<Index> cycle(Index count, Index period) {
  std::vector<Index> numbers(count);
  for (Index i = 0; i < count; ++i) numbers[i] = (count - i) % period;
  return numbers;
}

}  // namespace

Answers probe_run_grid(Backend& backend, const Usage& usage) {
  Numbers numbers;
  const Buffer cells(backend, numbers.between(-1, 1, kRows * kWidth));
  const Buffer narrow_cells(backend, numbers.between<float>(-1, 1, kRows * kWidth));
  const Buffer low(backend, numbers.between(-0.9, -0.8, kWidth));
  const Buffer high(backend, numbers.between(0.8, 0.9, kWidth));
  const Buffer order(backend, cycle(kRows, kRows));
  const Buffer point_of(backend, cycle(kRows, kPoints));
  // Every task's results start from known values, and `FillMissing` works on them in place.
  const Buffer out(backend, with_gaps(numbers.between(-1, 1, kResults)));
  const Buffer narrow_out(backend, std::vector<float>(kResults));
  const Buffer places(backend, std::vector<Index>(kResults));

  const Picked<double> table{cells.data(), kWidth, 1, order.data()};
  const Picked<float> narrow_table{narrow_cells.data(), kWidth, 1, order.data()};
  const Rows<const double> points{cells.data(), kPoints, kWidth};
  const Index chunks = kChunks.size();
  const auto results = [&](Index each) { return Rows<double>{out.data(), kResults / each, each}; };
  const std::array<Grid, std::variant_size_v<TableTask>> grids{{
      {CopyCells<double>{table, results(kWidth)}, kRows, kWidth},
      {CopyCells<float>{narrow_table, {narrow_out.data(), kRows, kWidth}}, kRows, kWidth},
      {FindInvalid<double>{table, kChunks, 0.9, false, {places.data(), chunks, kWidth}}, chunks, kWidth},
      {FindInvalid<float>{narrow_table, kChunks, 0.9, true, {places.data(), chunks, kWidth}}, chunks, kWidth},
      {FindExtremes{table, kChunks, 2, results(5 * kWidth)}, chunks, kWidth},
      {SumPowers{table, kChunks, low.data(), high.data(), low.data(), 2, results(2 * kWidth)}, chunks,
       kWidth},
      {ScaleCells{table, low.data(), high.data(), results(kWidth)}, kRows, kWidth},
      {RowKeys{table, low.data(), high.data(), kWidth, out.data()}, kRows, 1},
      {FillMissing{results(kWidth), points}, kRows, 1},
      {SumMisses{cells.rows(kWidth), points, kChunks, point_of.data(), low.data(), high.data(),
                 results(kPoints * kWidth)},
       chunks, kWidth},
      {FindNeighbours{cells.rows(kWidth), points, kChunks, results(4 * kPoints)}, chunks, kPoints},
      {NarrowCells{cells.rows(kWidth), 0.5, narrow_out.data()}, kRows, kWidth},
  }};
  const Grid& grid = grids.at(usage.variant);
  backend.run_grid(grid.task, grid.rows, grid.columns);
  return {out.to_host(), as_doubles(narrow_out), as_doubles(places)};
}

}  // namespace hetra::backend::check
