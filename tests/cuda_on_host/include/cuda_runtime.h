// The part of the CUDA runtime that hetra uses, on the emulator.
#pragma once

#include <cstring>

#include "../emulator.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One block runs at a time, so a static is shared by exactly its threads.
#define __shared__ static

struct dim3 {
  unsigned x;
  explicit dim3(unsigned extent = 1) : x(extent) {}
};
extern dim3 threadIdx;
extern dim3 blockIdx;
inline void __syncthreads() { emulator::barrier(); }
// NOLINTEND(bugprone-reserved-identifier)

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum {
  cudaStreamDefault,
  cudaMemAllocationTypePinned,
  cudaMemLocationTypeDevice,
  cudaMemPoolAttrReleaseThreshold
};

using EmulatedHandle = emulator::Stream;
using cudaStream_t = EmulatedHandle*;
using cudaMemPool_t = EmulatedHandle*;

template <class Status>
Status create_handle(EmulatedHandle** handle) {
  *handle = new EmulatedHandle;
  return Status{};
}

template <class Status>
Status destroy_handle(EmulatedHandle* handle) {
  delete handle;
  return Status{};
}

struct cudaDeviceProp {
  const char* name;
  std::size_t totalGlobalMem;
};

struct cudaMemPoolProps {
  int allocType;
  struct {
    int type;
    int id;
  } location;
};

struct cudaLaunchConfig_t {
  dim3 gridDim{0};
  dim3 blockDim{0};
  cudaStream_t stream = nullptr;
};

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "invalid argument";
}
inline cudaError_t cudaGetDeviceCount(int* count) {
  *count = emulator::kDevices;
  return cudaSuccess;
}
inline cudaError_t cudaGetDevice(int* device) {
  *device = emulator::current_device;
  return cudaSuccess;
}
inline cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= emulator::kDevices) return cudaErrorInvalidValue;
  emulator::current_device = device;
  return cudaSuccess;
}
inline cudaError_t cudaMemGetInfo(std::size_t* unused, std::size_t* installed) {
  *unused = *installed = std::size_t{1} << 36;
  return cudaSuccess;
}
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {device == 0 ? "host emulation" : "second host emulation", std::size_t{1} << 30};
  return cudaSuccess;
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return create_handle<cudaError_t>(stream);
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy_handle<cudaError_t>(stream); }
inline cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return cudaSuccess; }

inline cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  return create_handle<cudaError_t>(pool);
}
inline cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return destroy_handle<cudaError_t>(pool); }
inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, int /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}
inline cudaError_t cudaMallocFromPoolAsync(void** data, std::size_t bytes, cudaMemPool_t /*pool*/,
                                           cudaStream_t /*stream*/) {
  *data = emulator::allocate(bytes);
  return *data != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}
inline cudaError_t cudaFreeAsync(void* data, cudaStream_t /*stream*/) {
  emulator::release(data);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream) {
  const bool upload = kind == cudaMemcpyHostToDevice;
  emulator::note_use(stream, upload ? 0 : bytes);
  if (emulator::is_device_memory(target, bytes) != upload ||
      emulator::is_device_memory(source, bytes) == upload) {
    return cudaErrorInvalidValue;
  }
  emulator::on_device([&] { std::memcpy(target, source, bytes); });
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  if (config->gridDim.x == 0 || config->blockDim.x == 0 || config->blockDim.x > 1024)
    return cudaErrorInvalidValue;
  emulator::note_use(config->stream, 0);
  emulator::run_grid(config->gridDim.x, config->blockDim.x, [&] { kernel(arguments...); });
  return cudaSuccess;
}
