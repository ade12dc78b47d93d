#include <algorithm>

#include "buffer.hpp"
#include "cuda/operations.hpp"
#include "cuda/part_sums.hpp"
#include "cuda/task_kernels.cuh"

namespace hetra::backend::cuda {
namespace {

// A multiprocessor of an A100 or H100 has room for four such blocks or more, and so 16 warps to switch
// between.
constexpr Index kSharedBytesOfBlock = 40 << 10;
constexpr Index kBlocksOfMultiprocessor = 8;

/// The smallest teams whose cells fit in shared memory.
class Teams {
 public:
  // With an odd stride, teams that read the same cell of their own use different banks.
  Teams(Device& device, const TaskShape& shape) : device_(device), plan_{1, shape.cells() | 1} {
    while (plan_.team_size < kTaskThreads && block_bytes() > kSharedBytesOfBlock)
      plan_.team_size = plan_.team_size < kWarp ? 2 * plan_.team_size : kTaskThreads;
  }

  [[nodiscard]] Index in_block() const { return plan_.teams(); }
  [[nodiscard]] Index most_blocks() const { return kBlocksOfMultiprocessor * device_.multiprocessors(); }

  /// Runs kernel(arguments..., plan, out) on up to so many blocks, in the version that suits the cells' size.
  template <class Kernel, class... Arguments>
  void launch(Kernel in_shared, Kernel in_global, Index wanted, double* out, const Arguments&... arguments) {
    plan_.blocks = std::min(wanted, most_blocks());
    if (block_bytes() <= device_.most_shared_bytes()) {
      device_.launch(in_shared, {plan_.blocks, kTaskThreads, block_bytes()}, arguments..., plan_, out);
      return;
    }
    plan_.blocks = std::clamp<Index>(device_.room<double>() / 2 / plan_.stride, 1, plan_.blocks);
    const Buffer<double> scratch(device_, plan_.blocks * plan_.stride);
    plan_.scratch = scratch.data();
    device_.launch(in_global, plan_.blocks, kTaskThreads, arguments..., plan_, out);
  }

 private:
  [[nodiscard]] Index block_bytes() const { return in_block() * plan_.stride * Index{sizeof(double)}; }

  Device& device_;
  TeamPlan plan_;
};

template <class Task>
void map_with(Device& device, const Task& task, Rows<const double> rows, double* out) {
  Teams teams(device, task.shape());
  teams.launch(map_task<Task, true>, map_task<Task, false>, ceil_div(rows.count, teams.in_block()), out, task,
               rows);
}

template <class Task>
void sum_with(Device& device, const Task& task, Rows<const double> rows, const DomainSegments& segments,
              double* out) {
  Teams teams(device, task.shape());
  const Pieces pieces(segments.offsets,
                      round_up(ceil_div(segments.offsets.back(), teams.most_blocks()), teams.in_block()));
  const Buffer items(device, pieces.items);
  const Buffer<double> partials(device, pieces.size() * task.shape().outputs);
  teams.launch(sum_task<Task, true>, sum_task<Task, false>, pieces.size(), partials.data(), task, rows,
               PieceList{items.data(), pieces.size(), segments.members});
  add_pieces(device, partials.data(), pieces, task.shape().outputs, out);
}

}  // namespace

void map_domains(Device& device, const DomainMap& task, Rows<const double> rows, double* out) {
  std::visit([&](const auto& chosen) { map_with(device, chosen, rows, out); }, task);
}

void sum_domains(Device& device, const DomainSum& task, Rows<const double> rows,
                 const DomainSegments& segments, double* out) {
  std::visit([&](const auto& chosen) { sum_with(device, chosen, rows, segments, out); }, task);
}

}  // namespace hetra::backend::cuda
