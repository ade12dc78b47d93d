#include "cpu/product.hpp"

#include "cpu/eigen.hpp"
#include "cpu/operations.hpp"
#include "cpu/simd.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {
namespace {

ConstDenseMap as_matrix(Rows<const double> rows) { return {rows.data, rows.count, rows.width}; }

/// left[i][k] is at i * row_step + k * depth_step.
struct Strided {
  const double* data;
  Index rows, row_step, depth_step;
};

/// One tile's columns of left right. A last, short band of rows moves up to overlap the one before.
template <class Sums>
[[gnu::flatten, gnu::noinline]] void write_columns(Strided left, Rows<const double> right, double* out) {
  for (Index band = 0; band < left.rows; band += kTileRows) {
    const Index top = std::min(band, left.rows - kTileRows);
    Sums tile;
    tile.add_product(left.data + top * left.row_step, left.row_step, left.depth_step, right.data, right.width,
                     right.count);
    tile.write_to(out + top * right.width, right.width);
  }
}

/// Eigen first copies both factors, which costs as much as the product itself when they are this small.
bool suits_tiles(Index rows, Rows<const double> right) {
  return rows >= kTileRows && right.width >= kLanes<double> && right.count * right.width <= 1 << 15;
}

void multiply_by_tiles(Strided left, Rows<const double> right, double* out) {
  for (Index next = 0; next < right.width;) {
    const Index vectors =
        std::min({ceil_div(right.width - next, kLanes<double>), right.width / kLanes<double>, kWidestTile});
    const Index first = std::min(next, right.width - vectors * kLanes<double>);
    with_tile<double>(vectors, [&]<class Sums>(const Sums& /*zeros*/) {
      write_columns<Sums>(left, {right.data + first, right.count, right.width}, out + first);
    });
    next = first + vectors * kLanes<double>;
  }
}

/// For a square that is narrower than a tile.
template <int Order>
void multiply_narrow(Rows<const double> left, const double* square, double* out) {
  using Row = Eigen::Matrix<double, 1, Order>;
  const auto map = Eigen::Matrix<double, Order, Order, Eigen::RowMajor>::Map(square).eval();
  for (Index i = 0; i < left.count; ++i) Row::Map(out + i * Order) = Row::Map(left.data + i * Order) * map;
}

}  // namespace

void multiply(Rows<const double> left, Rows<const double> right, double* out) {
  if (right.count == right.width && right.count <= 3) {
    constexpr std::array kByOrder{multiply_narrow<1>, multiply_narrow<2>, multiply_narrow<3>};
    return kByOrder.at(right.count - 1)(left, right.data, out);
  }
  if (suits_tiles(left.count, right))
    return multiply_by_tiles({left.data, left.count, left.width, 1}, right, out);
  DenseMap(out, left.count, right.width).noalias() = as_matrix(left) * as_matrix(right);
}

void multiply_transposed(Rows<const double> left, Rows<const double> right, double* out) {
  if (suits_tiles(left.width, right))
    return multiply_by_tiles({left.data, left.width, 1, left.width}, right, out);
  DenseMap(out, left.width, right.width).noalias() = as_matrix(left).transpose() * as_matrix(right);
}

void apply_map(Threads threads, Rows<const double> x, Rows<const double> map, double* out) {
  parallel_ranges(threads, x.count, 512, [&](Index begin, Index end) {
    multiply({x[begin], end - begin, x.width}, map, out + begin * map.width);
  });
}

}  // namespace hetra::backend::cpu
