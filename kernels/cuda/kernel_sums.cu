#include <algorithm>
#include <numbers>

#include "cuda/operations.hpp"
#include "cuda/origin.cuh"
#include "cuda/part_sums.hpp"
#include "cuda/sum_kernels.cuh"

namespace hetra::backend::cuda {
namespace {

template <class T>
void write_held(Device& device, Rows<const T> points, const T* origin, double gamma, double scale,
                Rows<T> scaled, T* bias) {
  for_each_index(device, scaled.count * scaled.width, [=] __device__(Index at) {
    const Index i = at / scaled.width;
    const Index k = at % scaled.width;
    scaled[i][k] =
        k < points.width
            ? in_range(static_cast<T>(2 * gamma * kDotScale<T> / scale * (points[i][k] - origin[k])), T{1})
            : 0;
    if (k > 0) return;
    double norm = 0;
    for (Index j = 0; j < points.width; ++j) {
      const double centred = points[i][j] - origin[j];
      norm += centred * centred;
    }
    bias[i] = static_cast<T>(-gamma * kDotScale<T> * norm);
  });
}

/// Owns what `HeldPoints` points to, and the origin.
template <class T>
class Held {
 public:
  Held(Device& device, Rows<const T> points, double gamma, Index tile_columns)
      : gamma_(gamma * std::numbers::log2e),
        // A kernel width is then about 16 in both operands.
        scale_(kParts<T> == 2 ? std::ldexp(1, std::clamp(std::ilogb(gamma_) / 2, -100, 100) + 4) : 1),
        origin_(origin_of(device, points, tile_columns)),
        scaled_(device, points.count * origin_.size()),
        bias_(device, points.count) {
    write_held(device, points, origin(), gamma_, scale_,
               Rows<T>{scaled_.data(), points.count, origin_.size()}, bias_.data());
  }

  [[nodiscard]] const T* origin() const { return origin_.data(); }
  [[nodiscard]] double scale() const { return scale_; }
  [[nodiscard]] HeldPoints<T> view() const { return {scaled_.rows(origin_.size()), bias_.data()}; }
  [[nodiscard]] Streamed<T> against(Rows<const T> rows, const T* weights = nullptr) const {
    return {rows, weights, origin(), static_cast<T>(gamma_), static_cast<T>(scale_), is_paired(rows)};
  }

 private:
  double gamma_, scale_;
  Buffer<T> origin_, scaled_, bias_;
};

// A block counts its rows in 32 bits.
constexpr Index kMostRowsOfBlock = Index{1} << 30;

/// Calls use(shape) with the narrowest tile that holds rows of this width.
template <class Use>
void with_tile_shape(Index width, const Use& use) {
  if (width <= 8) return use(TileShape<1>());
  if (width <= 16) return use(TileShape<2>());
  if (width <= 32) return use(TileShape<4>());
  if (width <= 48) return use(TileShape<6>());
  if (width <= 64) return use(TileShape<8>());
  use(TileShape<4, true>());
}

template <class T>
void add_moment_partials(Device& device, Rows<const double> partials, const T* origin, double scale,
                         Index size, Index width, Moments out) {
  const Buffer<double> sums(device, partials.width);
  device.run_grid(
      SumRows{partials, {partials.count, partials.count}, nullptr, nullptr, {sums.data(), 1, partials.width}},
      1, partials.width);
  const Rows<const double> totals = sums.rows(partials.width / size);
  for_each_index(device, size * width, [=] __device__(Index at) {
    const double* own = totals[at / width];
    const Index k = at % width;
    out.moments[at] = own[k] / (scale * kKernelScale<T>)+own[totals.width - 1] * origin[k];
    if (k == 0) out.sums[at / width] = own[totals.width - 1];
  });
}

/// `partials` has a row for each run and a column for each group.
void add_product_partials(Device& device, const double* partials, const Pieces& groups, const Pieces& runs,
                          bool is_transposed, double* out) {
  const Index down = groups.segments();
  const Index across = runs.segments();
  // Short sets have one run each, and many of them leave no room for a second table.
  const bool is_whole = runs.size() == across && std::ranges::adjacent_find(runs.first) == runs.first.end();
  const Buffer<double> sums(device, is_whole ? 0 : across * groups.size());
  if (!is_whole) add_pieces(device, partials, runs, groups.size(), sums.data());
  const Rows<const double> table{is_whole ? partials : sums.data(), across, groups.size()};
  const Buffer first_groups(device, groups.first);
  const Index* first = first_groups.data();
  for_each_index(device, down * across, [=] __device__(Index at) {
    const Index t = at / down;
    const Index s = at % down;
    double total = 0;
    for (Index i = first[s]; i < first[s + 1]; ++i) total += table[t][i];
    out[is_transposed ? at : s * across + t] = total;
  });
}

template <class Shape, class T>
void moments_in_tiles(Device& device, Rows<const T> x, Rows<const T> z, double gamma, Moments out) {
  const Held<T> held(device, z, gamma, Shape::kColumns);
  const Index groups = ceil_div(z.count, kMomentPoints);
  const Index partial_size = z.count * (held.view().scaled.width + 1);
  // The blocks take equally long, so one wave of them fills the GPU with the fewest partial sums.
  const Index most_chunks =
      std::max<Index>(1, std::min(kMomentBlocks<Shape> * device.multiprocessors() / groups,
                                  device.room<double>() / 2 / partial_size));
  const Index chunk_rows = std::min(round_up(ceil_div(x.count, most_chunks), Shape::kRows), kMostRowsOfBlock);
  const Index chunks = ceil_div(x.count, chunk_rows);
  const Buffer<double> partials(device, chunks * partial_size);
  device.launch(moment_partials<T, Shape>, chunks * groups, kMomentThreads, held.against(x), held.view(),
                static_cast<int>(chunk_rows), partials.data());
  add_moment_partials(device, partials.rows(partial_size), held.origin(), held.scale(), z.count, x.width,
                      out);
}

template <class Shape, class T>
void products_in_tiles(Device& device, const Embeddings<T>& x, const Embeddings<T>& y, double gamma,
                       double* out) {
  const bool holds_y = y.points.count <= x.points.count;
  const Embeddings<T>& fewer = holds_y ? y : x;
  const Embeddings<T>& streamed = holds_y ? x : y;
  const Held<T> held(device, fewer.points, gamma, Shape::kColumns);
  const Pieces groups(fewer.offsets, kProductPoints);
  // So many waves that it matters little if the last is not full, and runs that repay loading the held
  // points.
  const Index runs_wanted = ceil_div(32 * device.multiprocessors(), groups.size());
  const Pieces runs(streamed.offsets,
                    std::min(round_up(ceil_div(streamed.points.count, runs_wanted), 256), kMostRowsOfBlock));
  const Buffer group_list(device, groups.items);
  const Buffer run_list(device, runs.items);
  const Buffer<double> partials(device, groups.size() * runs.size());
  device.launch(product_partials<T, Shape>, partials.size(), kProductThreads, held.view(), fewer.weights,
                PieceSpan{group_list.data(), groups.size()}, held.against(streamed.points, streamed.weights),
                PieceSpan{run_list.data(), runs.size()}, partials.data());
  add_product_partials(device, partials.data(), groups, runs, holds_y, out);
}

}  // namespace

template <class T>
void kernel_moments(Device& device, Rows<const T> x, Rows<const T> z, double gamma, Moments out) {
  with_tile_shape(x.width, [&](auto shape) { moments_in_tiles<decltype(shape)>(device, x, z, gamma, out); });
}

template <class T>
void embedding_products(Device& device, const Embeddings<T>& x, const Embeddings<T>& y, double gamma,
                        double* out) {
  with_tile_shape(x.points.width,
                  [&](auto shape) { products_in_tiles<decltype(shape)>(device, x, y, gamma, out); });
}

template void kernel_moments(Device&, Rows<const double>, Rows<const double>, double, Moments);
template void kernel_moments(Device&, Rows<const float>, Rows<const float>, double, Moments);
template void embedding_products(Device&, const Embeddings<double>&, const Embeddings<double>&, double,
                                 double*);
template void embedding_products(Device&, const Embeddings<float>&, const Embeddings<float>&, double,
                                 double*);

}  // namespace hetra::backend::cuda
