// Fits block after block of responses: in a batch where the model allows, and otherwise one at a time.
#pragma once

#include "batches/batch_plan.hpp"
#include "core/job.hpp"

namespace hetra::diffs {

/// In a job's back end.
struct StagedBlock {
  backend::Picked<double> cells;
  Index count = 0;
  std::map<Index, std::string> faults;
  std::shared_ptr<const void> memory;  ///< if it is a copy
};

/// This rank's responses.
struct ResponseShare {
  Index first, count;

  /// As `Communicator::share_of` has it.
  ResponseShare(const Communicator& ranks, Index all)
      : first(backend::ceil_div(all * ranks.rank(), ranks.size())),
        count(backend::ceil_div(all * (ranks.rank() + 1), ranks.size()) - first) {}
};

class Fitter {
 public:
  /// The arguments must outlive it. `row_of` is as in `Responses`.
  Fitter(const Context& context, const Refit& refit, std::span<const Index> row_of = {});

  /// Of fitting so many responses, each of which brings so many bytes to a GPU.
  [[nodiscard]] Work work(Index count, Index bytes_each) const;
  /// Makes room for the results, and copies the design to the job's back end.
  void begin(const Job& job, Index count);
  /// The responses in a block, each of which has so many rows.
  [[nodiscard]] Index block_size(Index rows) const;

  /// Queues the batch. The block must last until it is finished.
  void start(const StagedBlock& block, Index first);
  void finish();

  /// Collective. Those of all ranks, without their p values.
  [[nodiscard]] ResponseFits take_fits();

 private:
  void fit_singly(const std::vector<Index>& columns);

  const Context& context_;
  const Refit& refit_;
  std::span<const Index> row_of_;
  std::unique_ptr<BatchPlan> plan_;
  const Job* job_ = nullptr;
  ResponseFits fits_;
  const StagedBlock* block_ = nullptr;
  Index first_ = 0;
  backend::Buffer<double> results_;
};

}  // namespace hetra::diffs
