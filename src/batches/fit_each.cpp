#include <fmt/core.h>

#include "batches/fitter.hpp"
#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/staging.hpp"
#include "hetra/threads.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

template <class T>
Responses columns_of(BasicMatrixView<T> matrix) {
  return {matrix.rows, matrix.columns, matrix.location, [matrix](Index first, Index count) {
            BasicMatrixView<T> block = matrix;
            block.data += first * matrix.column_stride;
            block.columns = count;
            return ResponseBlock{block};
          }};
}

/// A block travels to a GPU in its own precision, and along the lines in which it lies.
template <class T>
StagedBlock staged(backend::Backend& backend, BasicMatrixView<T> view, const Responses& responses,
                   Index count) {
  require(view.rows == responses.rows && view.columns == count && view.location == responses.location,
          "a block must have all rows of the responses that were asked for");
  if (view.location == Location::Device) backend.require_own(view.data);
  if (backend.on_host() || view.location == Location::Device) return {Source<>(view).cells, count};
  const bool is_by_column = std::abs(view.row_stride) < std::abs(view.column_stride);
  if (is_by_column) view = {view.data, count, view.rows, view.column_stride, view.row_stride};
  const auto copy = std::make_shared<Input<T>>(backend, view);
  const auto there = is_by_column ? BasicMatrixView<T>::column_major(copy->data(), responses.rows, count)
                                  : BasicMatrixView<T>::row_major(copy->data(), responses.rows, count);
  return {Source<>(there).cells, count, {}, copy};
}

void add_p_values(int threads, ResponseFits& fits, Adjustment adjustment) {
  const Index count = std::ssize(fits.models);
  const Index terms = std::ssize(fits.terms);
  fits.p_values.resize(count * terms);
  fits.adjusted_p_values.resize(count * terms);
  parallel_for(threads, terms, [&](Index term) {
    std::vector<double> own(count);
    for (Index r = 0; r < count; ++r)
      fits.p_values[r * terms + term] = own[r] = p_value_of(fits.coefficients[r * terms + term]);
    own = adjusted(std::move(own), adjustment);
    for (Index r = 0; r < count; ++r) fits.adjusted_p_values[r * terms + term] = own[r];
  });
}

}  // namespace

Responses Responses::of(MatrixView matrix) { return columns_of(matrix); }
Responses Responses::of(FloatMatrixView matrix) { return columns_of(matrix); }

ResponseFits fit_each(const Context& context, ModelFrame frame, const Responses& responses,
                      const MixtureOptions& options, Adjustment adjustment) {
  const auto refit = context.ranks().together([&] {
    const Index rows = frame.rows.rows.rows();
    require(adjustment != Adjustment::Tukey, "Tukey's adjustment is for the pairs of some means");
    require(!options.variances, "each response has its own variances, so none can be given");
    require(frame.rows.rows.columns() == frame.terms.size() + 1,
            "the rows need a column for each term, and one for the response");
    require(responses.count > 0 && responses.read, "there must be at least one response");
    const auto is_row = [&](Index row) { return row >= 0 && row < responses.rows; };
    require(responses.row_of.empty()
                ? responses.rows == rows
                : std::ssize(responses.row_of) == rows && std::ranges::all_of(responses.row_of, is_row),
            fmt::format("the model has {} rows, and each needs a row among the responses' {}", rows,
                        responses.rows));
    // Any value that the family takes would do.
    as_dense(frame.rows.rows).rightCols(1).setOnes();
    return std::make_unique<Refit>(context, std::move(frame), options);
  });
  require_agreement(context.ranks(), "rows and responses", refit->size(), refit->columns.size(),
                    responses.count);
  const ResponseShare share(context.ranks(), responses.count);
  ResponseFits fits = together_with_fallback(context, [&] {
    Fitter fitter(context, *refit, responses.row_of);
    Job job(context, fitter.work(share.count, responses.rows * Index{sizeof(double)}), responses.location);
    job.stage("fitting");
    fitter.begin(job, share.count);
    const auto stage = [&](Index first, Index count) {
      ResponseBlock block = responses.read(share.first + first, count);
      StagedBlock there =
          std::visit([&](auto view) { return staged(job.backend(), view, responses, count); }, block.cells);
      there.faults = std::move(block.faults);
      return there;
    };
    const auto start = [&](const StagedBlock& block, Index first) {
      job.progress(first, share.count);
      fitter.start(block, first);
    };
    in_parts(job.backend(), share.count, fitter.block_size(responses.rows), stage, start,
             [&] { fitter.finish(); });
    ResponseFits found = fitter.take_fits();
    found.report = job.finish();
    return found;
  });
  add_p_values(context.threads(), fits, adjustment);
  return fits;
}

}  // namespace hetra::diffs
