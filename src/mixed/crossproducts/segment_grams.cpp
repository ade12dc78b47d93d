#include "mixed/crossproducts/segment_grams.hpp"

#include <algorithm>

namespace hetra::diffs {
namespace {

// Enough for many threads, and few enough that the parts' sums reuse their memory and their copies overlap.
constexpr Index kRowsAtOnceFromHost = 1 << 18;

}  // namespace

RowSource centred_rows(const Source<>& rows, std::span<const Index> order, std::span<const double> origin,
                       std::span<const double> weights) {
  const auto stage = [=](backend::Backend& backend, Index first, Index count) {
    StagedRows part;
    const auto chosen = order.empty() ? order : order.subspan(first, count);
    part.rows =
        part.input.emplace(backend, order.empty() ? rows.slice(first, count) : rows, chosen, origin).rows();
    if (weights.empty()) return part;
    std::vector<double> own(count);
    for (Index i = 0; i < count; ++i) own[i] = weights[order.empty() ? first + i : chosen[i]];
    double* scaled = part.result.emplace(backend, count * rows.columns).data();
    backend.run_grid(
        backend::ReweighRows{
            part.rows, {.weights = backend::Buffer(backend, own).data()}, {scaled, count, rows.columns}},
        count, 1);
    part.rows.data = scaled;
    return part;
  };
  return {rows.columns, rows.location, stage};
}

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
