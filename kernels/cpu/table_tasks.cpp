#include "cpu/operations.hpp"
#include "cpu/parallel.hpp"

namespace hetra::backend::cpu {

void run_grid(int threads, const TableTask& task, Index rows, Index columns) {
  std::visit(
      [&](const auto& chosen) {
        // A chunk is work enough for a thread; single cells are not.
        constexpr Index kCellsEach = requires { chosen.chunks; }
        ? 1 : 8192;
        parallel_ranges(threads, rows, ceil_div(kCellsEach, columns), [&](Index begin, Index end) {
          for (Index i = begin; i < end; ++i) {
            for (Index j = 0; j < columns; ++j) chosen(i, j);
          }
        });
      },
      task);
}

}  // namespace hetra::backend::cpu
