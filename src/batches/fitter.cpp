#include "batches/fitter.hpp"

#include <atomic>

#include "batches/single_fits.hpp"
#include "core/context_state.hpp"
#include "hetra/spelling.hpp"
#include "hetra/threads.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// The most that a vector has.
constexpr Index kMostLanes = 8;
// With more rows than this, the threads are better spent within a single fit.
constexpr Index kRowsOfSmallFit = 50'000;

}  // namespace

Fitter::Fitter(const Context& context, const Refit& refit, std::span<const Index> row_of)
    : context_(context), refit_(refit), row_of_(row_of), plan_(BatchPlan::of(refit, row_of)) {}

Work Fitter::work(Index count, Index bytes_each) const {
  if (!plan_) return {};
  return {WorkKind::RowTasks, size_product(count, plan_->operations()),
          size_product(count, bytes_each + plan_->result_columns() * Index{sizeof(double)}), 4};
}

void Fitter::begin(const Job& job, Index count) {
  job_ = &job;
  job.require_memory(
      size_product(count, sizeof(ResponseFit) + 48 * refit_.columns.size() + 8 * refit_.places.size()),
      "the results of all responses");
  fits_ = refit_.blank_fits(count);
  if (plan_) plan_->send(job.backend());
}

// On the host a block is a fraction of a second's work, and a copy of it stays small. A GPU needs thousands
// of responses, and several blocks let it work while the next one travels.
Index Fitter::block_size(Index rows) const {
  constexpr double kOperationsOfBlock = 3e8;
  constexpr Index kCellsOfBlock = Index{1} << 21;
  constexpr Index kCellsOfGpu = Index{1} << 28;
  const Index fitting =
      job_->rows_at_once((rows + (plan_ ? plan_->result_columns() : 0)) * Index{sizeof(double)});
  if (plan_ && !job_->backend().on_host())
    return std::min(fitting, std::clamp<Index>(kCellsOfGpu / rows, 2048, 16'384));
  const Index least = kMostLanes * job_->threads();
  const auto brief =
      static_cast<Index>(plan_ ? kOperationsOfBlock * job_->threads() / plan_->operations() : 1);
  return std::min(fitting, least * backend::ceil_div(1 + std::min(brief, kCellsOfBlock / rows), least));
}

void Fitter::start(const StagedBlock& block, Index first) {
  block_ = &block;
  first_ = first;
  if (plan_) results_ = plan_->start(block.cells, block.count);
}

void Fitter::finish() {
  const auto results = std::exchange(results_, {}).to_host();
  std::vector<Index> left;
  for (Index k = 0; k < block_->count; ++k) {
    if (const auto fault = block_->faults.find(k); fault != block_->faults.end()) {
      fits_.models[first_ + k].reason = fault->second;
    } else if (!plan_ || !plan_->record(&results[k * plan_->result_columns()], first_ + k, fits_)) {
      left.push_back(k);
    }
  }
  fit_singly(left);
}

void Fitter::fit_singly(const std::vector<Index>& columns) {
  if (columns.empty()) return;
  backend::Backend& backend = job_->backend();
  const Index rows = refit_.size();
  const bool is_small = rows <= kRowsOfSmallFit;
  const int workers = is_small ? job_->threads() : 1;
  std::vector<Context> contexts;
  contexts.reserve(workers);
  for (int k = 0; k < workers; ++k)
    contexts.push_back(context_alone(context_, is_small ? Device::Cpu : state_of(context_).options.device,
                                     job_->threads() / workers));
  const backend::Buffer<Index> row_of(backend, row_of_);
  const Index most = is_small ? 4 * workers : 1;
  for (Index first = 0; first < std::ssize(columns); first += most) {
    job_->progress(first_ + columns[first], std::ssize(fits_.models));
    const auto some = std::span(columns).subspan(first, std::min(most, std::ssize(columns) - first));
    const Index count = std::ssize(some);
    const backend::Buffer<Index> chosen(backend, some);
    const backend::Buffer<double> copy(backend, count * rows);
    const backend::Picked<double>& cells = block_->cells;
    backend.run_grid(backend::CopyCells<double>{{cells.data, cells.column_stride, cells.row_stride,
                                                 chosen.data(), row_of.data(), cells.narrow},
                                                {copy.data(), count, rows}},
                     count, rows);
    const auto responses = copy.to_host();
    std::atomic<Index> next = 0;
    parallel_for(workers, workers, [&, speller = Spelling::current()](Index worker) {
      const Spelling spelling(speller);
      for (Index k = next++; k < count; k = next++)
        record_single(contexts[worker], refit_, std::span(responses).subspan(k * rows, rows),
                      first_ + some[k], fits_);
    });
  }
}

ResponseFits Fitter::take_fits() {
  Communicator& ranks = context_.ranks();
  if (ranks.size() == 1) return std::move(fits_);
  std::string bytes;
  for (const auto& [rows, log_likelihood, nodes, converged, is_batched, reason] : fits_.models)
    pack_all(bytes, rows, log_likelihood, nodes, converged, is_batched, reason);
  ResponseFits all = refit_.blank_fits(0);
  for (const std::string& part : ranks.all_gather(std::move(bytes))) {
    for (Unpacker from(part); from.has_more();)
      all.models.push_back({from.take<Index>(), from.take<double>(), from.take<Index>(), from.take<bool>(),
                            from.take<bool>(), from.take<std::string>()});
  }
  all.coefficients = joined(ranks, fits_.coefficients);
  const auto own = cells_of(fits_.values);
  all.values.resize_rows(std::ssize(all.models));
  std::ranges::copy(joined(ranks, std::vector(own.begin(), own.end())), all.values.data());
  return all;
}

}  // namespace hetra::diffs
