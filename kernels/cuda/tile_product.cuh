// A block-wide product of two operands in any layout.
#pragma once

#include "cuda/fragments.cuh"

namespace hetra::backend::cuda {

/// One side of a product: `items` vectors, each running along the summed dimension.
struct Strided {
  const double* data;
  Index items;
  Index item_step;
  Index depth_step;

  [[nodiscard]] __device__ bool contiguous_in_depth() const { return depth_step == 1; }
  __device__ double operator()(int item, Index k) const { return data[item * item_step + k * depth_step]; }
};

/// Added to a row of shared memory, it lets a warp read a square without a bank conflict.
constexpr int kSkew = 2;

/// Moves `Step` entries of each of `Items` vectors to shared memory by way of registers, so that the next
/// step's loads are in flight during this step's arithmetic. Neighbouring threads read neighbouring
/// addresses whichever way the operand lies, and entries past its ends are zero.
template <int Items, int Step, int Threads>
class Stager {
 public:
  template <class Operand>
  __device__ __forceinline__ void fetch(const Operand& operand, Index first, Index depth) {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kEach; ++n) {
      const Place at = place(operand, n);
      held_[n] = at.item < operand.items && first + at.k < depth ? operand(at.item, first + at.k) : 0;
    }
  }

  template <class Operand>
  __device__ __forceinline__ void publish(const Operand& operand,
                                          double (&shared)[Step][Items + kSkew]) const {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < kEach; ++n) {
      const Place at = place(operand, n);
      shared[at.k][at.item] = held_[n];
    }
  }

 private:
  static_assert(Items * Step % Threads == 0 && Threads % Items == 0 && Threads % Step == 0);
  static constexpr int kEach = Items * Step / Threads;

  struct Place {
    int item;
    int k;
  };

  template <class Operand>
  __device__ __forceinline__ static Place place(const Operand& operand, int n) {
    const int first = thread_index();
    return operand.contiguous_in_depth() ? Place{first / Step + n * (Threads / Step), first % Step}
                                         : Place{first % Items, first / Items + n * (Threads / Items)};
  }

  double held_[kEach];
};

/// WarpRows x WarpColumns warps form one tile of left' right on the tensor cores, each with Down x Across
/// fragments of it in its registers.
template <int WarpRows, int WarpColumns, int Down, int Across, int Step>
class TileProduct {
 public:
  static constexpr int kThreads = WarpRows * WarpColumns * kWarp;
  static constexpr int kRows = WarpRows * Down * 16;
  static constexpr int kColumns = WarpColumns * Across * 8;

  struct Shared {
    double left[Step][kRows + kSkew];
    double right[Step][kColumns + kSkew];
  };

  /// All threads call this together. It starts with a barrier, so the block may have been reading `shared`.
  /// `observe(k)` may read row k of `shared`.
  template <class Left, class Right, class Observe>
  __device__ __forceinline__ void add(Shared& shared, const Left& left, const Right& right, Index depth,
                                      const Observe& observe) {
    Stager<kRows, Step, kThreads> next_left;
    Stager<kColumns, Step, kThreads> next_right;
    next_left.fetch(left, 0, depth);
    next_right.fetch(right, 0, depth);
    for (Index first = 0; first < depth; first += Step) {
      __syncthreads();
      next_left.publish(left, shared.left);
      next_right.publish(right, shared.right);
      __syncthreads();
      next_left.fetch(left, first + Step, depth);
      next_right.fetch(right, first + Step, depth);
      HETRA_DEVICE_UNROLL
      for (int k = 0; k < Step; k += 8) {
        if (first + k < depth && top() < left.items) add_eight(shared, k + fragment_column());
      }
      HETRA_DEVICE_UNROLL
      for (int k = 0; k < Step; ++k) observe(k);
    }
  }

  /// Calls visit(row, column, sum) on this thread's sums within the first rows x columns of the tile.
  template <class Visit>
  __device__ __forceinline__ void for_each(Index rows, Index columns, const Visit& visit) {
    HETRA_DEVICE_UNROLL
    for (int n = 0; n < Down * Across; ++n) {
      sums_[n / Across][n % Across].for_each([&](int i, int j, double& sum) {
        const int row = top() + n / Across * 16 + i;
        const int column = left_edge() + n % Across * 8 + j;
        if (row < rows && column < columns) visit(row, column, sum);
      });
    }
  }

 private:
  __device__ static int top() { return warp_index() / WarpColumns * Down * 16; }
  __device__ static int left_edge() { return warp_index() % WarpColumns * Across * 8; }

  __device__ __forceinline__ void add_eight(const Shared& shared, int k) {
    const auto square = [k](const auto& side, int first) {
      return Square<double>{{side[k][first + fragment_row()], side[k + 1][first + fragment_row()]}};
    };
    HETRA_DEVICE_UNROLL
    for (int a = 0; a < Down; ++a) {
      const Fragment<double> rows{
          {square(shared.left, top() + 16 * a), square(shared.left, top() + 16 * a + 8)}};
      HETRA_DEVICE_UNROLL
      for (int b = 0; b < Across; ++b)
        multiply_add(sums_[a][b], rows, square(shared.right, left_edge() + 8 * b));
    }
  }

  Fragment<double> sums_[Down][Across] = {};
};

}  // namespace hetra::backend::cuda
