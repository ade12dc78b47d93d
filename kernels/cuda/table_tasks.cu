#include "cuda/for_each.cuh"
#include "cuda/operations.hpp"

namespace hetra::backend::cuda {
namespace {

/// Neighbouring threads take neighbouring columns, so a row-major table is read in whole lines.
template <class Task>
void run_items(Device& device, const Task& task, Index rows, Index columns) {
  for_each_index(device, rows * columns, [=] __device__(Index at) { task(at / columns, at % columns); });
}

}  // namespace

void run_grid(Device& device, const TableTask& task, Index rows, Index columns) {
  std::visit([&](const auto& chosen) { run_items(device, chosen, rows, columns); }, task);
}

}  // namespace hetra::backend::cuda
