#include "cuda/item_teams.cuh"
#include "cuda/operations.hpp"

namespace hetra::backend::cuda {

void run_grid(Device& device, const TableTask& task, Index rows, Index columns) {
  std::visit([&](const auto& chosen) { run_items(device, chosen, rows, columns); }, task);
}

}  // namespace hetra::backend::cuda
