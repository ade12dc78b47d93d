// The emulator finds the mistakes that it is there to find, and no others.
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <cmath>

#include "faulty_kernels.hpp"

namespace emulator::test {
namespace {

class Emulator : public testing::Test {
 protected:
  static constexpr int kCells = 64;

  template <class Kernel, class... Arguments>
  static void launch(Kernel kernel, unsigned blocks, unsigned threads, Arguments... arguments) {
    const cudaLaunchConfig_t config{dim3(blocks), dim3(threads)};
    ASSERT_EQ(cudaLaunchKernelEx(&config, kernel, arguments...), cudaSuccess);
  }

  /// The first cell of `out` after the kernel.
  template <class... Arguments>
  double run(Arguments... arguments) {
    launch(arguments...);
    double first = 0;
    cudaMemcpyAsync(&first, out, sizeof first, cudaMemcpyDeviceToHost, nullptr);
    return first;
  }

  double* out = static_cast<double*>(allocate(kCells * sizeof(double)));
};

TEST_F(Emulator, AWriteAndAReadNeedABarrierThatBothThreadsShare) {
  EXPECT_EQ(run(swap_values, 1, 64, out, 32, Wait::Block), 32);
  EXPECT_EQ(run(swap_values, 1, 64, out, 1, Wait::Warp), 1);
  EXPECT_EQ(run(swap_values, 1, 64, out, 0, Wait::Not), 0);
  EXPECT_DEATH(run(swap_values, 1, 64, out, 32, Wait::Not), "a race .* in shared memory");
  EXPECT_DEATH(run(swap_values, 1, 64, out, 32, Wait::Warp), "a race .* in shared memory");
  // This one gives the right result here, as it mostly would on a GPU.
  EXPECT_DEATH(run(swap_values, 1, 64, out, 1, Wait::Shuffle), "a race of a read with an earlier write");
}

TEST_F(Emulator, SoDoReadsAndALaterWrite) {
  EXPECT_EQ(run(overwrite_value, 1, 64, out, 5, Wait::Block), 1);
  EXPECT_EQ(run(overwrite_value, 1, 32, out, 5, Wait::Warp), 1);
  EXPECT_DEATH(run(overwrite_value, 1, 64, out, 5, Wait::Warp), "a race");
  // Whichever lane has read first.
  for (int writer = 0; writer < 32; ++writer)
    EXPECT_DEATH(run(overwrite_value, 1, 32, out, writer, Wait::Shuffle),
                 "a race of a write with an earlier read");
}

TEST_F(Emulator, ABlockMustWriteItsOwnSharedMemory) {
  EXPECT_EQ(run(read_shared, 2, 32, out, 2), 1);
  EXPECT_DEATH(run(read_shared, 2, 32, out, 1), "shared memory that its block has not written");
}

TEST_F(Emulator, BlocksMayWriteNeighbouringBytesButNotTheSame) {
  char* bytes = reinterpret_cast<char*>(out);
  run(fill_bytes, 2, 32, bytes, 32);
  EXPECT_DEATH(run(fill_bytes, 2, 32, bytes, 31), "a race of two writes in global memory");
}

TEST_F(Emulator, AKernelMayNotTouchTheHostAnotherGpuOrReleasedMemory) {
  const std::vector<double> on_host{1};
  EXPECT_DEATH(run(copy_first, 1, 32, out, on_host.data()), "a read of host memory");
  EXPECT_DEATH(run(copy_first, 1, 32, out + kCells - 31, out), "a write .* outside an allocation");
  cudaSetDevice(1);
  const auto* on_other = static_cast<double*>(allocate(sizeof(double)));
  cudaSetDevice(0);
  EXPECT_DEATH(run(copy_first, 1, 32, out, on_other), "another GPU");
  auto* released = static_cast<double*>(allocate(sizeof(double)));
  launch(copy_first, 1, 32, out, released);
  cudaFreeAsync(released, nullptr);
  cudaStreamSynchronize(nullptr);
  EXPECT_DEATH(run(copy_first, 1, 32, out, released), "outside an allocation");
}

TEST_F(Emulator, ALaunchWaitsUntilItsOwnStreamIsNeeded) {
  cudaStream_t other = nullptr;
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  launch(multiply_and_add, 1, 32, out, 2.0, 3.0, 4.0);
  double seen = 0;
  cudaMemcpyAsync(&seen, out, sizeof seen, cudaMemcpyDeviceToHost, other);
  EXPECT_TRUE(std::isnan(seen));
  emulator_order(&stream_of(nullptr), other);
  cudaMemcpyAsync(&seen, out, sizeof seen, cudaMemcpyDeviceToHost, other);
  EXPECT_EQ(seen, 10);
}

TEST_F(Emulator, AProductIsFusedWithItsSum) {
#ifndef __FP_FAST_FMA
  GTEST_SKIP() << "this processor cannot fuse them";
#endif
  // Rounded by itself, the product would be 1.
  EXPECT_EQ(run(multiply_and_add, 1, 32, out, 1 + 0x1p-30, 1 - 0x1p-30, -1.0), -0x1p-60);
}

}  // namespace
}  // namespace emulator::test
