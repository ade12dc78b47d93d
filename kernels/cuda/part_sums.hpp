#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "buffer.hpp"
#include "cuda/device.hpp"
#include "shared/segments.hpp"

namespace hetra::backend::cuda {

/// out[s] is the sum over segment s's pieces of their rows of `partials`.
void add_pieces(Device& device, const double* partials, const Pieces& pieces, Index outputs, double* out);

/// Work for one launch, with a block for each task. The list goes to the GPU once, and can be run many times.
template <class Task>
class TaskList {
 public:
  void add(const Task& task) { tasks_.push_back(task); }

  void run(Device& device, void (*kernel)(const Task*), int threads, Index shared_bytes = 0) {
    if (!uploaded_) uploaded_.emplace(device, tasks_);
    device.launch(kernel, {uploaded_->size(), threads, shared_bytes}, uploaded_->data());
  }

 private:
  std::vector<Task> tasks_;
  std::optional<Buffer<Task>> uploaded_;
};

/// out[i] is the sum of parts[p * stride + i] over p < count, for i < size.
struct PartSum {
  const double* parts;
  Index count, stride, size;
  double* out;
};

/// Long sums are cut into parts, so that they fill the GPU. This adds up the parts of many in one launch, and
/// always in the same order.
class PartSums {
 public:
  explicit PartSums(Device& device) : device_(device) {}

  /// Where to write the parts of `out`, one after another. A single part goes there directly.
  double* parts_of(double* out, Index size, Index count);
  void run();

 private:
  Device& device_;
  std::deque<Buffer<double>> parts_;
  TaskList<PartSum> sums_;
};

}  // namespace hetra::backend::cuda
