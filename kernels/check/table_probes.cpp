// The passes over a table.
#include <array>
#include <cmath>

#include "check/probes.hpp"

namespace hetra::backend::check {
namespace {

constexpr Index kTableRows = 41;
constexpr Index kTableWidth = 35;
constexpr Index kTablePoints = 3;
constexpr Chunks kChunks{kTableRows, 16};
// No task writes more.
constexpr Index kResults = kTableRows * kTableWidth;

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
  const Buffer cells(backend, numbers.between(-1, 1, kTableRows * kTableWidth));
  const Buffer narrow_cells(backend, numbers.between<float>(-1, 1, kTableRows * kTableWidth));
  const Buffer low(backend, numbers.between(-0.9, -0.8, kTableWidth));
  const Buffer high(backend, numbers.between(0.8, 0.9, kTableWidth));
  const Buffer order(backend, cycle(kTableRows, kTableRows));
  const Buffer point_of(backend, cycle(kTableRows, kTablePoints));
  // Every task's results start from known values, and `FillMissing` works on them in place.
  const Buffer out(backend, with_gaps(numbers.between(-1, 1, kResults)));
  const Buffer narrow_out(backend, std::vector<float>(kResults));
  const Buffer places(backend, std::vector<Index>(kResults));
  const Buffer hashes(backend, std::vector<std::uint64_t>(kTableRows));

  const Picked<double> table{cells.data(), kTableWidth, 1, order.data()};
  const Picked<float> narrow_table{narrow_cells.data(), kTableWidth, 1, order.data()};
  const Rows<const double> points{cells.data(), kTablePoints, kTableWidth};
  const Index chunks = kChunks.size();
  const Chunks lists{kTableRows, usage.size};
  const auto results = [&](Index each) { return Rows<double>{out.data(), kResults / each, each}; };
  const std::array<Grid, kTableTasks> grids{{
      {CopyCells<double>{table, results(kTableWidth), low.data()}, kTableRows, kTableWidth},
      {CopyCells<float>{narrow_table, {narrow_out.data(), kTableRows, kTableWidth}}, kTableRows, kTableWidth},
      {FindInvalid<double>{table, lists, 0.9, false, {places.data(), chunks, kTableWidth}}, lists.size(),
       kTableWidth},
      {FindInvalid<float>{narrow_table, lists, 0.9, true, {places.data(), chunks, kTableWidth}}, lists.size(),
       kTableWidth},
      {FindExtremes{table, kChunks, 2, results(5 * kTableWidth)}, chunks, kTableWidth},
      {SumPowers{table, kChunks, low.data(), high.data(), low.data(), 2, results(2 * kTableWidth)}, chunks,
       kTableWidth},
      {ScaleCells{table, low.data(), high.data(), results(kTableWidth)}, kTableRows, kTableWidth},
      {RowKeys{table, low.data(), high.data(), kTableWidth, out.data()}, kTableRows, 1},
      {FillMissing{results(kTableWidth), points}, kTableRows, 1},
      {SumMisses{cells.rows(kTableWidth), points, kChunks, point_of.data(), low.data(), high.data(),
                 results(kTablePoints * kTableWidth)},
       chunks, kTableWidth},
      {FindNeighbours{cells.rows(kTableWidth), points, kChunks, results(4 * kTablePoints)}, chunks,
       kTablePoints},
      {NarrowCells{cells.rows(kTableWidth), 0.5, narrow_out.data()}, kTableRows, kTableWidth},
      {HashRows{table, kTableWidth, hashes.data()}, kTableRows, 1},
      {SumRows{cells.rows(kTableWidth), lists, nullptr, cells.data(), results(kTableWidth)}, lists.size(),
       kTableWidth},
      {SubtractMeans{2, 3, cells.data(), low.data(), high.data(), point_of.data(), out.data()}, kTableRows,
       3},
  }};
  const Grid& grid = grids.at(usage.variant);
  backend.run_grid(grid.task, grid.rows, grid.columns);
  return {out.to_host(), as_doubles(narrow_out), as_doubles(places), as_doubles(hashes)};
}

}  // namespace hetra::backend::check
