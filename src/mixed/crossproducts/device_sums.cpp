#include "mixed/crossproducts/device_sums.hpp"

#include <array>

namespace hetra::diffs {

Eigen::VectorXd column_sums(backend::Backend& backend, backend::Rows<const double> rows,
                            const double* weights) {
  if (rows.count == 0) return Eigen::VectorXd::Zero(rows.width);
  const backend::Chunks chunks{rows.count};
  const Buffer<double> parts(backend, chunks.size() * rows.width);
  run(backend, backend::SumRows{rows, chunks, nullptr, weights, {parts.data(), chunks.size(), rows.width}},
      chunks.size(), rows.width);
  if (chunks.size() > 1) return column_sums(backend, parts.rows(rows.width));
  return as_vector(parts.to_host());
}

Dense gram_of(backend::Backend& backend, backend::Rows<const double> rows) {
  Dense gram = Dense::Zero(rows.width, rows.width);
  if (rows.count == 0) return gram;
  const Output<> out(backend, std::span(gram.data(), gram.size()));
  backend.segment_gram(rows, std::array<Index, 2>{0, rows.count}, out.data());
  out.fetch();
  return gram;
}

Eigen::VectorXd column_reach(backend::Backend& backend, backend::Rows<const double> rows) {
  if (rows.count == 0) return Eigen::VectorXd::Zero(rows.width);
  const backend::Chunks chunks = chunks_of(rows.count, 1024);
  Matrix extremes(chunks.size(), 3 * rows.width);
  const Output<> out(backend, extremes);
  run(backend,
      backend::FindExtremes{
          {rows.data, rows.width}, chunks, 1, {out.data(), extremes.rows(), extremes.columns()}},
      chunks.size(), rows.width);
  out.fetch();
  Eigen::VectorXd reach(rows.width);
  for (Index j = 0; j < rows.width; ++j)
    reach[j] = as_dense(extremes).middleCols(3 * j, 2).cwiseAbs().maxCoeff();
  return reach;
}

Buffer<double> gathered(backend::Backend& backend, const backend::Picked<double>& cells, Index rows,
                        Index columns) {
  Buffer<double> copy(backend, rows * columns);
  run(backend, backend::CopyCells<double>{cells, {copy.data(), rows, columns}}, rows, columns);
  return copy;
}

Buffer<double> plus(backend::Backend& backend, const double* values, double length, const double* step,
                    Index count) {
  Buffer<double> sum(backend, count);
  run(backend, backend::StepColumns{{values, count, 1}, step, sum.data(), {length}}, count);
  return sum;
}

Buffer<double> zeros(backend::Backend& backend, Index count) {
  return gathered(backend, {Buffer(backend, std::vector{0.0}).data(), 0, 0}, count, 1);
}

void add_up_ranks(backend::Backend& backend, Communicator& ranks, Buffer<double>& values) {
  if (ranks.size() == 1) return;
  auto sums = values.to_host();
  ranks.sum(sums);
  values = {};
  values = {backend, sums};
}

Dense fetched(backend::Backend& backend, backend::Rows<const double> rows) {
  Dense copy(rows.count, rows.width);
  if (copy.size() > 0) backend.download(copy.data(), rows.data, copy.size() * sizeof(double));
  return copy;
}

}  // namespace hetra::diffs
