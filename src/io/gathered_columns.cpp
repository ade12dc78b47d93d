#include "io/gathered_columns.hpp"

namespace hetra::io {
namespace {

// The rows that are being filled stay in cache from one column to the next.
constexpr Index kRowsTogether = 128;

/// Into every `stride`-th place. False unless all are finite.
template <class T>
bool copy_column(BasicMatrixView<T> column, double* out, Index stride, ValueRange& range) {
  double low = range.low;
  double high = range.high;
  double zero_if_finite = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : zero_if_finite)
  for (Index i = 0; i < column.rows; ++i) {
    const double value = column(i, 0);
    out[i * stride] = value;
    low = value < low ? value : low;
    high = value > high ? value : high;
    zero_if_finite += value * 0;
  }
  range = {low, high};
  return zero_if_finite == 0;
}

bool copy_column(const Frame::Column* column, Index first, Index count, double* out, Index stride,
                 ValueRange& range) {
  static constexpr double kOne = 1;
  if (column == nullptr) return copy_column(MatrixView{&kOne, count, 1, 0, 0}, out, stride, range);
  if (const auto* view = std::get_if<MatrixView>(&column->cells))
    return copy_column(view->slice(first, count), out, stride, range);
  const auto* view = std::get_if<FloatMatrixView>(&column->cells);
  return view != nullptr && copy_column(view->slice(first, count), out, stride, range);
}

}  // namespace

std::optional<std::vector<ValueRange>> gather_columns(std::span<const Frame::Column* const> columns,
                                                      Index first, Index count, double* out, int threads) {
  const Index width = std::ssize(columns);
  const Index blocks = (count + kRowsTogether - 1) / kRowsTogether;
  std::vector<ValueRange> ranges(blocks * width);
  bool are_finite = true;
#pragma omp parallel for num_threads(threads) reduction(&& : are_finite)
  for (Index block = 0; block < blocks; ++block) {
    const Index top = block * kRowsTogether;
    for (Index j = 0; j < width && are_finite; ++j) {
      are_finite = copy_column(columns[j], first + top, std::min(kRowsTogether, count - top),
                               out + top * width + j, width, ranges[block * width + j]);
    }
  }
  if (!are_finite) return std::nullopt;
  for (Index at = width; at < std::ssize(ranges); ++at) ranges[at % width].add(ranges[at]);
  ranges.resize(width);
  return ranges;
}

}  // namespace hetra::io
