// From rows to the Gram matrices of their segments, a part of the rows at a time.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "core/job.hpp"
#include "core/staging.hpp"

namespace hetra::diffs {

/// Rows in the back end's memory, with whatever holds them there.
struct StagedRows {
  std::optional<Input<>> input;
  std::optional<backend::Buffer<double>> result;
  backend::Rows<const double> rows;
};

struct RowSource {
  Index width;
  Location location;
  std::function<StagedRows(backend::Backend& backend, Index first, Index count)> stage;
};

/// The rows in this order, or as they come if it is empty, less the origin and times the roots of the weights
/// where there are any. The arguments must outlive the result.
RowSource centred_rows(const Source<>& rows, std::span<const Index> order, std::span<const double> origin,
                       std::span<const double> weights = {});

/// Takes the Gram matrix of some of a segment's rows.
using GramSink = std::function<void(Index segment, Index rows, std::span<const double> gram)>;

/// Segment s has the rows [offsets[s], offsets[s + 1]). `done` counts the rows that have reached the sink, so
/// that the CPU can go on where a GPU failed.
void sum_segments(const Job& job, backend::Backend& backend, const RowSource& source,
                  std::span<const Index> offsets, Index& done, const GramSink& sink);

inline void add_to(std::span<double> total, std::span<const double> part) {
  for (std::size_t at = 0; at < total.size(); ++at) total[at] += part[at];
}

}  // namespace hetra::diffs
