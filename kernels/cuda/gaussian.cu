#include <algorithm>

#include "buffer.hpp"
#include "cuda/for_each.cuh"
#include "cuda/gaussian_kernels.cuh"
#include "cuda/operations.hpp"

namespace hetra::backend::cuda {
namespace {

// Several waves on the largest GPU. It is a constant so that the order of summation is the same on all.
constexpr Index kEnoughBlocks = 2048;

template <class T>
void write_origin(Device& device, Rows<const T> points, T* origin) {
  for_each_index(device, points.width, [=] __device__(Index k) { origin[k] = expansion_origin(points, k); });
}

template <class T>
Buffer<T> origin_of(Device& device, Rows<const T> points) {
  Buffer<T> origin(device, points.width);
  write_origin(device, points, origin.data());
  return origin;
}

void add_moment_partials(Device& device, const double* partials, Index chunks, Index points, Index width,
                         Moments out) {
  const Index size = points * (width + 1);
  for_each_index(device, size, [=] __device__(Index at) {
    double total = 0;
    for (Index chunk = 0; chunk < chunks; ++chunk) total += partials[chunk * size + at];
    const Index point = at / (width + 1);
    const Index k = at % (width + 1);
    (k == width ? out.sums[point] : out.moments[point * width + k]) = total;
  });
}

/// `partials` has a row for each piece of x and a column for each piece of y.
void add_product_partials(Device& device, const double* partials, const Pieces& x, const Pieces& y,
                          double* out) {
  const Buffer x_first(device, x.first);
  const Buffer y_first(device, y.first);
  const Rows<const double> table{partials, x.size(), y.size()};
  const Index* top = x_first.data();
  const Index* left = y_first.data();
  const Index sets = y.segments();
  for_each_index(device, x.segments() * sets, [=] __device__(Index at) {
    double total = 0;
    for (Index i = top[at / sets]; i < top[at / sets + 1]; ++i) {
      for (Index j = left[at % sets]; j < left[at % sets + 1]; ++j) total += table[i][j];
    }
    out[at] = total;
  });
}

}  // namespace

void kernel_matrix(Device& device, Rows<const double> x, Rows<const double> y, double gamma, double* out) {
  const auto origin = origin_of(device, y);
  device.launch(kernel_matrix_tiles<double>, ceil_div(x.count, kTilePoints) * ceil_div(y.count, kTilePoints),
                kPointThreads, x, y, origin.data(), gamma, out);
}

template <class T>
void kernel_moments(Device& device, Rows<const T> x, Rows<const T> z, double gamma, Moments out) {
  const auto origin = origin_of(device, z);
  const Index across = ceil_div(z.count, kTilePoints);
  const Index partial_size = z.count * (x.width + 1);
  // As many chunks as fill the GPU, within 256 MiB of partial sums.
  const Index most_chunks =
      std::clamp<Index>((Index{1} << 25) / partial_size, 1, ceil_div(kEnoughBlocks, across));
  const Index chunk_rows = round_up(ceil_div(x.count, most_chunks), kTilePoints);
  const Index chunks = ceil_div(x.count, chunk_rows);
  const Buffer<double> partials(device, chunks * partial_size);
  device.launch(moment_partials<T>, chunks * across, kPointThreads, x, z, origin.data(),
                static_cast<T>(gamma), chunk_rows, partials.data());
  add_moment_partials(device, partials.data(), chunks, z.count, x.width, out);
}

template <class T>
void embedding_products(Device& device, const Embeddings<T>& x, const Embeddings<T>& y, double gamma,
                        double* out) {
  const auto origin = origin_of(device, y.points);
  const Pieces tiles(x.offsets, kTilePoints);
  const Index runs_wanted = ceil_div(kEnoughBlocks, tiles.size());
  const Pieces runs(y.offsets, round_up(ceil_div(y.points.count, runs_wanted), kTilePoints));
  const Buffer x_pieces(device, tiles.items);
  const Buffer y_pieces(device, runs.items);
  const Buffer<double> partials(device, tiles.size() * runs.size());
  device.launch(product_partials<T>, partials.size(), kPointThreads,
                WeightedPieces<T>{x.points, x.weights, x_pieces.data(), tiles.size()},
                WeightedPieces<T>{y.points, y.weights, y_pieces.data(), runs.size()}, origin.data(),
                static_cast<T>(gamma), partials.data());
  add_product_partials(device, partials.data(), tiles, runs, out);
}

void mixture_densities(Device& device, Rows<const double> x, const Embeddings<double>& mixtures,
                       double* out) {
  const auto origin = origin_of(device, mixtures.points);
  const Buffer<Index> offsets(device, mixtures.offsets);
  const Index sets = offsets.size() - 1;
  device.launch(log_densities<double>, ceil_div(x.count, kTilePoints) * sets, kPointThreads, x,
                mixtures.points, mixtures.weights, offsets.data(), sets, origin.data(), out);
}

void nearest(Device& device, Rows<const double> x, Rows<const double> centres, Index* index,
             double* distance) {
  const auto origin = origin_of(device, centres);
  device.launch(nearest_centres<double>, ceil_div(x.count, kTilePoints), kPointThreads, x, centres,
                origin.data(), index, distance);
}

template void kernel_moments(Device&, Rows<const double>, Rows<const double>, double, Moments);
template void kernel_moments(Device&, Rows<const float>, Rows<const float>, double, Moments);
template void embedding_products(Device&, const Embeddings<double>&, const Embeddings<double>&, double,
                                 double*);
template void embedding_products(Device&, const Embeddings<float>&, const Embeddings<float>&, double,
                                 double*);

}  // namespace hetra::backend::cuda
