#include <algorithm>
#include <numbers>

#include "cuda/operations.hpp"
#include "cuda/origin.cuh"
#include "cuda/sum_kernels.cuh"

namespace hetra::backend::cuda {
namespace {

template <class T>
void write_held(Device& device, Rows<const T> points, const T* origin, double gamma, Rows<T> scaled,
                T* bias) {
  for_each_index(device, scaled.count * scaled.width, [=] __device__(Index at) {
    const Index i = at / scaled.width;
    const Index k = at % scaled.width;
    scaled[i][k] = k < points.width ? static_cast<T>(2 * gamma * (points[i][k] - origin[k])) : 0;
    if (k > 0) return;
    double norm = 0;
    for (Index j = 0; j < points.width; ++j) {
      const double centred = points[i][j] - origin[j];
      norm += centred * centred;
    }
    bias[i] = static_cast<T>(-gamma * norm);
  });
}

/// Owns what `HeldPoints` points to.
template <class T>
class Held {
 public:
  Held(Device& device, Rows<const T> points, double gamma)
      : width_(round_up(points.width, 2)),
        gamma_(gamma * std::numbers::log2e),
        origin_(origin_of(device, points)),
        scaled_(device, points.count * width_),
        bias_(device, points.count) {
    write_held(device, points, origin_.data(), gamma_, Rows<T>{scaled_.data(), points.count, width_},
               bias_.data());
  }

  [[nodiscard]] HeldPoints<T> view() const {
    return {{scaled_.data(), bias_.size(), width_}, bias_.data(), origin_.data(), static_cast<T>(gamma_)};
  }

 private:
  Index width_;
  double gamma_;
  Buffer<T> origin_, scaled_, bias_;
};

template <class T>
void add_moment_partials(Device& device, Rows<const double> partials, const T* origin, Index width,
                         Moments out) {
  for_each_index(device, partials.width / (width + 1) * width, [=] __device__(Index at) {
    const Index point = at / width;
    const Index k = at % width;
    double sum = 0;
    double moment = 0;
    for (Index chunk = 0; chunk < partials.count; ++chunk) {
      const double* own = partials[chunk] + point * (width + 1);
      sum += own[width];
      moment += own[k];
    }
    out.moments[at] = moment + sum * origin[k];
    if (k == 0) out.sums[point] = sum;
  });
}

/// `partials` has a row for each group and a column for each run.
void add_product_partials(Device& device, const double* partials, const Pieces& groups, const Pieces& runs,
                          bool is_transposed, double* out) {
  const Buffer first_groups(device, groups.first);
  const Buffer first_runs(device, runs.first);
  const Rows<const double> table{partials, groups.size(), runs.size()};
  const Index* top = first_groups.data();
  const Index* left = first_runs.data();
  const Index down = groups.segments();
  const Index across = runs.segments();
  for_each_index(device, down * across, [=] __device__(Index at) {
    const Index s = at / across;
    const Index t = at % across;
    double total = 0;
    for (Index i = top[s]; i < top[s + 1]; ++i) {
      for (Index j = left[t]; j < left[t + 1]; ++j) total += table[i][j];
    }
    out[is_transposed ? t * down + s : at] = total;
  });
}

}  // namespace

template <class T>
void kernel_moments(Device& device, Rows<const T> x, Rows<const T> z, double gamma, Moments out) {
  const Held<T> held(device, z, gamma);
  const Index groups = ceil_div(z.count, MomentPoints<T>::kInBlock);
  const Index partial_size = z.count * (x.width + 1);
  // The blocks take equally long, so one wave of them fills the GPU with the fewest partial sums.
  const Index most_chunks = std::max<Index>(
      1, std::min(2 * device.multiprocessors() / groups, device.room<double>() / 2 / partial_size));
  const Index chunk_rows = round_up(ceil_div(x.count, most_chunks), kTileSide);
  const Index chunks = ceil_div(x.count, chunk_rows);
  const Buffer<double> partials(device, chunks * partial_size);
  device.launch(moment_partials<T>, chunks * groups, kStreamThreads, x, held.view(), chunk_rows,
                partials.data());
  add_moment_partials(device, partials.rows(partial_size), held.view().origin, x.width, out);
}

template <class T>
void embedding_products(Device& device, const Embeddings<T>& x, const Embeddings<T>& y, double gamma,
                        double* out) {
  const bool holds_y = y.points.count <= x.points.count;
  const Embeddings<T>& fewer = holds_y ? y : x;
  const Embeddings<T>& streamed = holds_y ? x : y;
  const Held<T> held(device, fewer.points, gamma);
  const Pieces groups(fewer.offsets, ProductPoints<T>::kInBlock);
  // So many waves that it matters little if the last is not full.
  const Index runs_wanted = ceil_div(32 * device.multiprocessors(), groups.size());
  const Pieces runs(streamed.offsets, round_up(ceil_div(streamed.points.count, runs_wanted), 4 * kTileSide));
  const Buffer group_list(device, groups.items);
  const Buffer run_list(device, runs.items);
  const Buffer<double> partials(device, groups.size() * runs.size());
  device.launch(product_partials<T>, partials.size(), kStreamThreads, held.view(),
                WeightedPieces<T>{fewer.weights, group_list.data(), groups.size()}, streamed.points,
                WeightedPieces<T>{streamed.weights, run_list.data(), runs.size()}, partials.data());
  add_product_partials(device, partials.data(), groups, runs, holds_y, out);
}

template void kernel_moments(Device&, Rows<const double>, Rows<const double>, double, Moments);
template void kernel_moments(Device&, Rows<const float>, Rows<const float>, double, Moments);
template void embedding_products(Device&, const Embeddings<double>&, const Embeddings<double>&, double,
                                 double*);
template void embedding_products(Device&, const Embeddings<float>&, const Embeddings<float>&, double,
                                 double*);

}  // namespace hetra::backend::cuda
