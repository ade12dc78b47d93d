#include "cuda/distance_kernels.cuh"
#include "cuda/operations.hpp"
#include "cuda/origin.cuh"

namespace hetra::backend::cuda {

void kernel_matrix(Device& device, Rows<const double> x, Rows<const double> y, double gamma, double* out) {
  const auto origin = origin_of(device, y);
  device.launch(kernel_matrix_tiles, ceil_div(x.count, kTilePoints) * ceil_div(y.count, kTilePoints),
                kPointThreads, x, y, origin.data(), gamma, out);
}

void mixture_densities(Device& device, Rows<const double> x, const Embeddings<double>& mixtures,
                       double* out) {
  const auto origin = origin_of(device, mixtures.points);
  const Buffer<Index> offsets(device, mixtures.offsets);
  const Index sets = offsets.size() - 1;
  device.launch(log_densities, ceil_div(x.count, kTilePoints) * sets, kPointThreads, x, mixtures.points,
                mixtures.weights, offsets.data(), sets, origin.data(), out);
}

void nearest(Device& device, Rows<const double> x, Rows<const double> centres, Index* index,
             double* distance) {
  const auto origin = origin_of(device, centres);
  device.launch(nearest_centres, ceil_div(x.count, kTilePoints), kPointThreads, x, centres, origin.data(),
                index, distance);
}

}  // namespace hetra::backend::cuda
