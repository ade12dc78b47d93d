// Everything that starts from the distances between two point sets.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/operations.hpp"
#include "cpu/packed_points.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {
namespace {

/// Adds [x 1]' K for one block and one panel to `total`, which has a row for each column of the block.
template <class Sums, class T>
[[gnu::flatten, gnu::noinline]] void add_moments(const Block<T>& block, Index rows, const T* kernel,
                                                 double* total, Prefetcher& next_block) {
  for (Index first = 0; first < block.stride(); first += kTileRows) {
    next_block.take_turn();
    Sums tile;
    tile.add_product(block.values() + first, 1, block.stride(), kernel, Sums::kColumns, rows);
    tile.for_each([&](Index i, Index j, Vector<T>& v) {
      double* target = total + (first + i) * Panels<T>::kWidth + j;
#pragma omp simd
      for (Index lane = 0; lane < kLanes<T>; ++lane) target[lane] += v[lane];
    });
  }
}

/// a' K b for one block and one panel. The rows' weights are zero out to whole tiles.
template <class T>
double weighted_sum(const Strip<T>& kernel, const T* row_weights, Index rows, const T* panel_weights,
                    Index slots) {
  std::array<T, Panels<T>::kWidth> weights{};
  std::copy_n(panel_weights, slots, weights.begin());
  Vector<T> total{};
  with_tile<T, 2>(kernel.width / kLanes<T>, [&](auto sums) {
    for (Index first = 0; first < rows; first += sums.kRows) {
      const T* values = kernel.row(first);
      sums.for_each([&](Index i, Index j, Vector<T>& v) {
        v += row_weights[first + i] * load(values + i * sums.kColumns + j);
      });
    }
    sums.for_each([&](Index /*i*/, Index j, Vector<T>& v) { total += v * load(weights.data() + j); });
  });
  return sum_lanes<T>(total);
}

double largest_lane(Vector<double> values) {
  double top = values[0];
  for (Index lane = 1; lane < kLanes<double>; ++lane) top = std::max(top, values[lane]);
  return top;
}

/// `count` is whole vectors.
double largest(const double* values, Index count) {
  Vector<double> tops = load(values);
  for (Index at = kLanes<double>; at < count; at += kLanes<double>)
    tops = tops < load(values + at) ? load(values + at) : tops;
  return largest_lane(tops);
}

/// A sum of exponentials for each lane, kept as `sum` times exp(`top`). Each term costs one exp.
struct LogSum {
  Vector<double> top = Vector<double>{} - std::numeric_limits<double>::max();
  Vector<double> sum{};

  void add(Vector<double> exponent) {
    const auto rises = exponent > top;
    const Vector<double> ratio = exp_of_negative(rises ? top - exponent : exponent - top);
    sum = rises ? sum * ratio + 1 : sum + ratio;
    top = rises ? exponent : top;
  }

  [[nodiscard]] double logarithm() const {
    const double highest = largest_lane(top);
    return highest + std::log(sum_lanes<double>(sum * exp_of_negative(top - highest)));
  }
};

}  // namespace

void kernel_matrix(Threads threads, Rows<const double> x, Rows<const double> y, double gamma, double* out) {
  const Panels<double> panels(y, gamma, Purpose::Values);
  parallel_ranges(threads, x.count, kBlockRows, [&](Index begin, Index end) {
    Block<double> block(panels);
    block.load_rows(x, begin, end - begin);
    Strip<double> kernel;
    for (Index panel = 0; panel < panels.size(); ++panel) {
      block.exponents(panel, kernel);
#pragma GCC unroll 4
      for (Index at = 0; at < (end - begin) * kernel.width; at += kLanes<double>)
        store(&kernel.values[at], exp_of_negative(load(&kernel.values[at])));
      const Piece& columns = panels.piece(panel);
      for (Index i = begin; i < end; ++i) {
        std::copy_n(kernel.row(i - begin), columns.count, out + i * y.count + columns.begin);
      }
    }
  });
}

template <class T>
void kernel_moments(Threads threads, Rows<const T> x, Rows<const T> z, double gamma, Moments out) {
  constexpr Index kWidth = Panels<T>::kWidth;
  const Panels<T> panels(z, gamma, Purpose::Sums);
  const Index panel_size = Block<T>::stride_for(x.width) * kWidth;
  const Index partial_size = panels.size() * panel_size;
  // The chunks follow from the shapes alone: up to 64 of them, with up to 128 MiB of partial sums.
  const Index most_chunks = std::clamp<Index>((Index{1} << 24) / partial_size, 1, 64);
  const Index chunk_rows = round_up(ceil_div(x.count, most_chunks), kBlockRows);
  std::vector<std::vector<double>> partials(ceil_div(x.count, chunk_rows));

  parallel_ranges(threads, x.count, chunk_rows, [&](Index begin, Index end) {
    auto& partial = partials[begin / chunk_rows];
    partial.resize(partial_size);
    Block<T> block(panels);
    Strip<T> kernel;
    for (Index first = begin; first < end; first += kBlockRows) {
      const Index rows = std::min(kBlockRows, end - first);
      block.load_rows(x, first, rows);
      Prefetcher next_block(x[first + rows], std::min(kBlockRows, end - first - rows) * x.width,
                            panels.size() * block.stride() / kTileRows);
      for (Index panel = 0; panel < panels.size(); ++panel) {
        block.kernel(panel, kernel);
        with_tile<T>(kernel.width / kLanes<T>, [&]<class Sums>(const Sums& /*zeros*/) {
          add_moments<Sums>(block, rows, kernel.row(0), partial.data() + panel * panel_size, next_block);
        });
      }
    }
  });

  auto& total = partials.front();
  for (std::size_t chunk = 1; chunk < partials.size(); ++chunk) {
    for (Index at = 0; at < partial_size; ++at) total[at] += partials[chunk][at];
  }
  for (Index j = 0; j < z.count; ++j) {
    const double* about_origin = total.data() + j / kWidth * panel_size + j % kWidth;
    out.sums[j] = about_origin[x.width * kWidth];
    for (Index k = 0; k < x.width; ++k) {
      out.moments[j * x.width + k] =
          about_origin[k * kWidth] / panels.row_factor() + out.sums[j] * panels.origin()[k];
    }
  }
}

template <class T>
void embedding_products(Threads threads, const Embeddings<T>& x, const Embeddings<T>& y, double gamma,
                        double* out) {
  const bool stream_x = x.points.count >= y.points.count;
  const Embeddings<T>& streamed = stream_x ? x : y;
  const Embeddings<T>& packed = stream_x ? y : x;
  const Panels<T> panels(packed.points, packed.offsets, gamma, Purpose::Sums);
  const Pieces blocks(streamed.offsets, kBlockRows);
  const Index packed_sets = std::ssize(packed.offsets) - 1;
  std::vector<double> partials(blocks.size() * packed_sets);

  parallel_for(threads, blocks.size(), [&](Index b) {
    const Piece& rows = blocks.items[b];
    Block<T> block(panels);
    block.load_rows(streamed.points, rows.begin, rows.count);
    std::array<T, kBlockRows> weights{};
    std::copy_n(streamed.weights + rows.begin, rows.count, weights.begin());
    Strip<T> kernel;
    for (Index panel = 0; panel < panels.size(); ++panel) {
      block.kernel(panel, kernel);
      const Piece& columns = panels.piece(panel);
      partials[b * packed_sets + columns.segment] +=
          weighted_sum(kernel, weights.data(), rows.count, packed.weights + columns.begin, columns.count);
    }
  });

  std::fill_n(out, blocks.segments() * packed_sets, 0.0);
  for (Index b = 0; b < blocks.size(); ++b) {
    const Index s = blocks.items[b].segment;
    for (Index t = 0; t < packed_sets; ++t) {
      out[stream_x ? s * packed_sets + t : t * blocks.segments() + s] += partials[b * packed_sets + t];
    }
  }
}

void mixture_densities(Threads threads, Rows<const double> x, const Embeddings<double>& mixtures,
                       double* out) {
  // A search has few rows and many sets, so both are shared out.
  constexpr Index kSetsEach = 16;
  const Panels<double> panels(mixtures.points, mixtures.offsets, 1.0, Purpose::Values);
  const Index sets = std::ssize(mixtures.offsets) - 1;
  const Index across = ceil_div(sets, kSetsEach);
  parallel_for(threads, ceil_div(x.count, kBlockRows) * across, [&](Index task) {
    const Index first = task / across * kBlockRows;
    const Index rows = std::min(kBlockRows, x.count - first);
    Block<double> block(panels);
    block.load_rows(x, first, rows);
    Strip<double> exponents;
    for (Index set = task % across * kSetsEach; set < std::min(sets, (task % across + 1) * kSetsEach);
         ++set) {
      std::array<LogSum, kBlockRows> sums;
      for (Index panel = panels.first_panel(set); panel < panels.first_panel(set + 1); ++panel) {
        block.exponents(panel, exponents);
        std::array<double, Panels<double>::kWidth> weights{};
        std::copy_n(mixtures.weights + panels.piece(panel).begin, panels.piece(panel).count, weights.begin());
        for (Index slot = 0; slot < exponents.width; slot += kLanes<double>) {
          for (Index i = 0; i < rows; ++i)
            sums[i].add(load(exponents.row(i) + slot) + load(weights.data() + slot));
        }
      }
      for (Index i = 0; i < rows; ++i) out[(first + i) * sets + set] = sums[i].logarithm();
    }
  });
}

void nearest(Threads threads, Rows<const double> x, Rows<const double> centres, Index* index,
             double* distance) {
  const Panels<double> panels(centres, 1.0, Purpose::Values);
  parallel_ranges(threads, x.count, 8 * kBlockRows, [&](Index begin, Index end) {
    Block<double> block(panels);
    Strip<double> closeness;
    std::array<double, kBlockRows> best;
    for (Index first = begin; first < end; first += kBlockRows) {
      const Index rows = std::min(kBlockRows, end - first);
      block.load_rows(x, first, rows);
      best.fill(-std::numeric_limits<double>::infinity());
      std::fill_n(index + first, rows, 0);
      for (Index panel = 0; panel < panels.size(); ++panel) {
        block.exponents(panel, closeness);
        const Piece& columns = panels.piece(panel);
        for (Index i = 0; i < rows; ++i) {
          const double* row = closeness.row(i);
          const double top = largest(row, closeness.width);
          if (top <= best[i]) continue;
          best[i] = top;
          index[first + i] = columns.begin + (std::find(row, row + columns.count - 1, top) - row);
        }
      }
      for (Index i = first; i < first + rows; ++i)
        distance[i] = squared_distance(x[i], centres[index[i]], x.width);
    }
  });
}

template void kernel_moments(Threads, Rows<const double>, Rows<const double>, double, Moments);
template void kernel_moments(Threads, Rows<const float>, Rows<const float>, double, Moments);
template void embedding_products(Threads, const Embeddings<double>&, const Embeddings<double>&, double,
                                 double*);
template void embedding_products(Threads, const Embeddings<float>&, const Embeddings<float>&, double,
                                 double*);

}  // namespace hetra::backend::cpu
