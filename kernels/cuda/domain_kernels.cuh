#pragma once

#include "backend.hpp"
#include "cuda/fragments.cuh"
#include "shared/rank.hpp"

namespace hetra::backend::cuda {

constexpr int kGramWarps = 4;
constexpr int kGramSide = 32;

/// Up to 32 x 32 entries of R'R in one warp, which reads R straight into its operands.
template <int Squares, bool IsDiagonal>
class GramTile {
 public:
  __device__ __forceinline__ GramTile(Rows<const double> rows, Index top, Index left)
      : top_(top), left_(left) {
    for (Index first = 0; first < rows.count; first += 8 * kSteps) {
      // The loads of several steps are in flight together.
      Square<double> across[kSteps][2 * kDown] = {};
      Square<double> down[kSteps][2 * kDown] = {};
      HETRA_DEVICE_UNROLL
      for (int n = 0; n < kSteps * Squares; ++n) {
        const int step = n / Squares;
        const int at = n % Squares;
        across[step][at] = columns_of(rows, first + 8 * step, left + 8 * at);
        down[step][at] = IsDiagonal ? across[step][at] : columns_of(rows, first + 8 * step, top + 8 * at);
      }
      HETRA_DEVICE_UNROLL
      for (int step = 0; step < kSteps; ++step) {
        if (first + 8 * step < rows.count) add(down[step], across[step]);
      }
    }
  }

  /// Writes what lies in the lower triangle, and its mirror image.
  __device__ __forceinline__ void write(Rows<double> gram) {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kDown * Squares; ++n) {
      sums_[n / Squares][n % Squares].for_each([&](int i, int j, double sum) {
        const Index row = top_ + n / Squares * 16 + i;
        const Index column = left_ + n % Squares * 8 + j;
        if (row < gram.count && column <= row) gram[row][column] = gram[column][row] = sum;
      });
    }
  }

 private:
  static constexpr int kDown = (Squares + 1) / 2;
  static constexpr int kSteps = IsDiagonal ? 4 : 2;

  __device__ __forceinline__ static Square<double> columns_of(Rows<const double> rows, Index top,
                                                              Index left) {
    const Index i = top + fragment_column();
    const Index j = left + fragment_row();
    return {{i < rows.count && j < rows.width ? rows[i][j] : 0,
             i + 1 < rows.count && j < rows.width ? rows[i + 1][j] : 0}};
  }

  __device__ __forceinline__ void add(const Square<double> (&down)[2 * kDown],
                                      const Square<double> (&across)[2 * kDown]) {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kDown * Squares; ++n) {
      const int a = n / Squares;
      const int b = n % Squares;
      if (!IsDiagonal || b <= 2 * a + 1)
        multiply_add(sums_[a][b], Fragment<double>{{down[2 * a], down[2 * a + 1]}}, across[b]);
    }
  }

  Index top_, left_;
  Fragment<double> sums_[kDown][Squares] = {};
};

/// A warp for each segment and tile. Up to 32 columns that is one warp, and reading the rows bounds it.
template <int Squares>
__global__ void __launch_bounds__(kGramWarps* kWarp)
    segment_grams(Rows<const double> rows, const Index* offsets, Index segments, double* grams) {
  const Index across = Squares < kGramSide / 8 ? 1 : ceil_div(rows.width, kGramSide);
  const Index task = block_index() * kGramWarps + warp_index();
  const Index segment = task / (across * across);
  const Index top = task / across % across * kGramSide;
  const Index left = task % across * kGramSide;
  if (segment >= segments || left > top) return;
  const Rows<const double> own{rows[offsets[segment]], offsets[segment + 1] - offsets[segment], rows.width};
  const Rows<double> gram{grams + segment * rows.width * rows.width, rows.width, rows.width};
  if (left == top) {
    GramTile<Squares, true>(own, top, left).write(gram);
  } else {
    GramTile<Squares, false>(own, top, left).write(gram);
  }
}

/// Column j of a domain's Gram matrix in a thread's registers. Sweeping its terms in turn leaves
/// [-(G'G)^-1 coefficients]. Each sweep also rotates the entries by one, so that every index is a constant.
template <int Width>
class GramColumn {
 public:
  __device__ __forceinline__ GramColumn(Rows<const double> gram, int j) : j_(j) {
    HETRA_DEVICE_UNROLL
    for (int i = 0; i < Width; ++i) entries_[i] = i < gram.count && j < gram.count ? gram[i][j] : 0;
  }

  /// The matrix stays symmetric, so the pivot's row, of which each thread has an entry, is also its column.
  __device__ __forceinline__ void publish(int k, double (&pivots)[Width]) const {
    if (j_ < Width) pivots[(j_ + Width - k) % Width] = entries_[0];
  }

  __device__ __forceinline__ void sweep(int k, const double (&pivots)[Width]) {
    const double factor = (j_ == k ? -1 : entries_[0]) / pivots[0];
    HETRA_DEVICE_UNROLL
    for (int i = 1; i < Width; ++i) entries_[i - 1] = (j_ == k ? 0 : entries_[i]) - pivots[i] * factor;
    entries_[Width - 1] = factor;
  }

  /// After all the sweeps; or zeros.
  __device__ __forceinline__ void write(const DomainGrams& domains, bool is_solved, double* coefficients,
                                        double* covariance) const {
    const int p = static_cast<int>(domains.global);
    const int q = static_cast<int>(domains.varying);
    if (j_ >= p + q) return;
    coefficients[j_] = is_solved ? entries_[0] : 0;
    HETRA_DEVICE_UNROLL
    for (int at = 1; at < Width; ++at) {
      const int row = at + q - Width;
      const int column = j_ - p;
      if (row < 0 || row > column) continue;
      const double sampling = -domains.noise_variance * entries_[at];
      covariance[row * q + column] = is_solved ? sampling + domains.effect_covariance[row * q + column] : 0;
      covariance[column * q + row] = is_solved ? sampling + domains.effect_covariance[column * q + row] : 0;
    }
  }

 private:
  int j_;
  double entries_[Width];
};

/// A block for each domain, with a thread for each of up to Width columns. Arithmetic bounds it.
template <int Width>
__global__ void __launch_bounds__(round_up(Width, kWarp))
    invert_domains(DomainGrams domains, DomainEstimates out) {
  // Two in turn, so that a pivot needs one barrier.
  __shared__ double pivots[2][Width];
  const int terms = static_cast<int>(domains.global + domains.varying);
  const Index domain = block_index();
  const Rows<const double> gram{domains.grams + domain * (terms + 1) * (terms + 1), terms + 1, terms + 1};
  GramColumn<Width> column(gram, thread_index());
  int dependent = -1;
  for (int k = 0; k < terms && dependent < 0; ++k) {
    column.publish(k, pivots[k % 2]);
    __syncthreads();
    // Every thread reads the same pivot, so all leave the loop together.
    if (is_dependent(pivots[k % 2][0], gram[k][k])) dependent = k;
    column.sweep(k, pivots[k % 2]);
  }
  if (thread_index() == 0) out.dependent_term[domain] = dependent;
  column.write(domains, dependent < 0, out.coefficients + domain * terms,
               out.covariances + domain * domains.varying * domains.varying);
}

}  // namespace hetra::backend::cuda
