// A piece of a matrix in shared memory, from which warps read the operands of their products.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <cstdint>

#include "cuda/fragments.cuh"

namespace hetra::backend::cuda {

/// Whether every row starts at an address from which two entries can be copied as one.
template <class T>
HETRA_HOST_DEVICE bool is_paired(Rows<const T> rows) {
  return rows.width % 2 == 0 && reinterpret_cast<std::uintptr_t>(rows.data) % (2 * sizeof(T)) == 0;
}

/// Starts to copy two entries to shared memory, of which only the first `present` exist; the rest are zero.
template <class T>
__device__ __forceinline__ void start_pair_copy(T* target, const T* source, int present) {
  HETRA_DEVICE_UNROLL
  for (int e = 0; e < 2; ++e) {
    if (e < present) {
      __pipeline_memcpy_async(target + e, source + e, sizeof(T));
    } else {
      target[e] = 0;
    }
  }
}

/// Waits for the copies that this thread has started.
__device__ __forceinline__ void await_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

/// Down x Across squares. Each of a block's threads fills a share of one row: every `kSharers`th pair of
/// entries. It therefore needs one address, and the rest are constant offsets.
template <class T, int Down, int Across, int Threads>
class alignas(16) SharedTile {
 public:
  static constexpr int kRows = 8 * Down;
  static constexpr int kColumns = 8 * Across;
  static constexpr int kSharers = Threads / kRows;
  static constexpr int kStride = (round_up(kColumns * sizeof(T), 128) + 32) / sizeof(T);

  __device__ __forceinline__ T* row(int number) { return values_[slot(number)]; }

  /// Where this thread's share starts.
  __device__ __forceinline__ static int own_row() { return thread_index() / kSharers; }
  __device__ __forceinline__ static int own_column() { return thread_index() % kSharers * 2; }
  __device__ __forceinline__ T* own_share() { return row(own_row()) + own_column(); }

  /// Calls visit(at) for each pair of this thread's share, with its distance from the first.
  template <class Visit>
  __device__ __forceinline__ static void for_own_pairs(const Visit& visit) {
    HETRA_DEVICE_UNROLL
    for (int at = 0; at < kColumns; at += 2 * kSharers) {
      if (kColumns % (2 * kSharers) == 0 || own_column() + at < kColumns) visit(at);
    }
  }

  /// Starts to copy this thread's share from `source` on, without passing it through registers. The tile's
  /// row gets zeros after so many `columns`. The share is there once the thread has called `await_copies`.
  __device__ __forceinline__ void start_copy(const T* source, int columns, bool paired) {
    T* own = own_share();
    if (paired && columns >= kColumns)
      return for_own_pairs([&](int at) { __pipeline_memcpy_async(own + at, source + at, 2 * sizeof(T)); });
    // Unrolled, this would keep a test for each entry in the registers from tile to tile.
    HETRA_DEVICE_NO_UNROLL
    for (int column = own_column(); column < kColumns; column += 2 * kSharers) {
      start_pair_copy(own, source, columns - column);
      own += 2 * kSharers;
      source += 2 * kSharers;
    }
  }

  [[nodiscard]] __device__ __forceinline__ Square<T> square(int down, int across) const {
    return read_square(&values_[8 * down + slot(fragment_row())][8 * across + fragment_column()]);
  }

  [[nodiscard]] __device__ __forceinline__ Square<T> transposed_square(int down, int across) const {
    const int column = 8 * across + fragment_row();
    return {{values_[8 * down + slot(fragment_column())][column],
             values_[8 * down + slot(fragment_column() + 1)][column]}};
  }

 private:
  static_assert(Threads % kRows == 0 && kWarp % kSharers == 0);

  /// Each stored row starts 32 bytes further along the banks. In this order, within each eight, neither way
  /// of reading a square has a bank conflict.
  __device__ __forceinline__ static int slot(int row) {
    return (row & ~7) | (0x57463120 >> 4 * (row & 7) & 7);
  }

  T values_[kRows][kStride];
};

}  // namespace hetra::backend::cuda
