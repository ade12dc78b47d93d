#include "mixed/crossproducts/segment_grams.hpp"

#include <algorithm>

namespace hetra::diffs {
namespace {

// Enough for many threads, and few enough that the parts' sums reuse their memory and their copies overlap.
constexpr Index kRowsAtOnceFromHost = 1 << 18;

}  // namespace

template <class T>
RowSource centred_rows(BasicMatrixView<T> rows, std::span<const Index> order,
                       std::span<const double> origin) {
  const auto stage = [=](backend::Backend& backend, Index first, Index count) {
    StagedRows part;
    if (order.empty()) {
      part.input.emplace(backend, Source<>(rows.slice(first, count)), order, origin);
    } else {
      part.input.emplace(backend, Source<>(rows), order.subspan(first, count), origin);
    }
    part.rows = part.input->rows();
    return part;
  };
  return {rows.columns, rows.location, stage};
}

template RowSource centred_rows(MatrixView, std::span<const Index>, std::span<const double>);
template RowSource centred_rows(FloatMatrixView, std::span<const Index>, std::span<const double>);

void sum_segments(const Job& job, backend::Backend& backend, const RowSource& source,
                  std::span<const Index> offsets, Index& done, const GramSink& sink) {
  const Index rows = offsets.back();
  if (rows == 0) return;
  const Index cells = source.width * source.width;
  const Index values_each = source.width + 1 + cells * (std::ssize(offsets) - 1) / rows;
  const Index fitting = job.rows_at_once(values_each * Index{sizeof(double)});
  const Index most = source.location == Location::Host ? std::min(fitting, kRowsAtOnceFromHost) : fitting;
  const Index skipped = done;
  const auto stage = [&](Index first, Index count) { return source.stage(backend, skipped + first, count); };
  Index segment = 0;
  std::vector<Index> cuts;
  Matrix parts;
  std::optional<Output<>> out;
  const auto start = [&](const StagedRows& part, Index /*first*/) {
    const Index count = part.rows.count;
    segment = std::upper_bound(offsets.begin(), offsets.end(), done) - offsets.begin() - 1;
    cuts = {0};
    while (cuts.back() < count) cuts.push_back(std::min(count, offsets[segment + cuts.size()] - done));
    parts = Matrix(std::ssize(cuts) - 1, cells);
    backend.segment_gram(part.rows, cuts, out.emplace(backend, parts).data());
  };
  in_parts(backend, rows - skipped, most, stage, start, [&] {
    out->fetch();
    for (Index s = 0; s < parts.rows(); ++s) {
      if (cuts[s + 1] > cuts[s]) sink(segment + s, cuts[s + 1] - cuts[s], parts.row(s));
    }
    done += cuts.back();
  });
}

}  // namespace hetra::diffs
