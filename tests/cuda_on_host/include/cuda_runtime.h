// The part of the CUDA runtime that hetra uses, on the emulator.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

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
#define threadIdx dim3(emulator::thread_number())
#define blockIdx dim3(emulator::block_number())
#define __syncthreads() emulator::barrier(emulator::Scope::Block, __FILE__, __LINE__)
#define __syncwarp() emulator::barrier(emulator::Scope::Warp, __FILE__, __LINE__)
template <class T>
T __shfl_sync(unsigned /*mask*/, T value, int lane) {
  return static_cast<T>(emulator::shuffle(value, lane));
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % 32) ^ flipped);
}
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline int __double2hiint(double value) { return static_cast<int>(std::bit_cast<std::int64_t>(value) >> 32); }
inline int __double2loint(double value) { return static_cast<int>(std::bit_cast<std::int64_t>(value)); }
inline double __hiloint2double(int high, int low) {
  return std::bit_cast<double>(std::int64_t{high} << 32 | static_cast<unsigned>(low));
}
// NOLINTEND(bugprone-reserved-identifier)

constexpr int CUDART_VERSION = 13000;

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidResourceHandle,
  cudaErrorNoKernelImageForDevice,
  cudaErrorInvalidDeviceFunction,
  cudaErrorUnsupportedPtxVersion
};
enum cudaMemoryType {
  cudaMemoryTypeUnregistered,
  cudaMemoryTypeHost,
  cudaMemoryTypeDevice,
  cudaMemoryTypeManaged
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum {
  cudaStreamDefault,
  cudaStreamNonBlocking,
  cudaStreamCaptureModeThreadLocal,
  cudaEventDisableTiming,
  cudaHostAllocDefault,
  cudaMemAllocationTypePinned,
  cudaMemLocationTypeDevice,
  cudaMemPoolAttrReleaseThreshold,
  cudaMemPoolAttrReservedMemCurrent,
  cudaFuncAttributeMaxDynamicSharedMemorySize
};

using cudaStream_t = emulator::Stream*;
using cudaMemPool_t = emulator::Pool*;
using cudaEvent_t = emulator::Event*;
using cudaGraph_t = emulator::Launches*;
using cudaGraphExec_t = emulator::Launches*;

template <class Status, class Handle>
Status create_handle(Handle** handle) {
  *handle = new Handle{emulator::use_context()};
  return Status{};
}

template <class Status, class Handle>
Status destroy_handle(Handle* handle) {
  emulator::use_context();
  delete handle;
  return Status{};
}

struct cudaDeviceProp {
  const char* name;
  int major, minor;
  int multiProcessorCount;
  std::size_t sharedMemPerBlockOptin;
};

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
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
  std::size_t dynamicSmemBytes = 0;
  cudaStream_t stream = nullptr;
};

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorNoKernelImageForDevice)
    return "no kernel image is available for execution on the device";
  if (error == cudaErrorInvalidResourceHandle) return "invalid resource handle";
  return error == cudaErrorMemoryAllocation ? "out of memory" : "invalid argument";
}
inline cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
inline cudaError_t cudaGetDeviceCount(int* count) {
  *count = emulator::kDevices;
  return cudaSuccess;
}
inline cudaError_t cudaGetDevice(int* device) {
  *device = emulator::machine().current != nullptr ? emulator::use_context() : 0;
  return cudaSuccess;
}
inline cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= emulator::kDevices) return cudaErrorInvalidValue;
  emulator::machine().current = &emulator::machine().gpus[device];
  emulator::machine().current->has_context = true;
  return cudaSuccess;
}
inline cudaError_t cudaMemGetInfo(std::size_t* unused, std::size_t* installed) {
  *installed = emulator::installed_bytes();
  const emulator::Gpu& gpu = emulator::machine().gpus[emulator::use_context()];
  *unused = *installed - std::min(*installed, gpu.bytes + gpu.kept_bytes);
  return cudaSuccess;
}
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {device == 0 ? "host emulation" : "second host emulation", emulator::architecture() / 100,
                 emulator::architecture() / 10 % 10, emulator::kMultiprocessors,
                 emulator::most_shared_bytes()};
  return cudaSuccess;
}
inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* place, const void* data) {
  const int device = emulator::device_of(data, 1);
  *place = {device >= 0 ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered, device};
  if (emulator::machine().pinned.contains(data)) *place = {cudaMemoryTypeHost, emulator::use_context()};
  return cudaSuccess;
}

/// Queues or records the work of a kernel. With the fault "wrong" it does nothing, and its results stay zero.
inline cudaError_t launch_on(cudaStream_t handle, const std::function<void()>& work) {
  emulator::Stream& stream = emulator::stream_of(handle);
  if (stream.device != emulator::use_context()) return cudaErrorInvalidResourceHandle;
  const emulator::Fault fault = emulator::fault();
  if (fault == emulator::Fault::NoKernel) return cudaErrorNoKernelImageForDevice;
  if (stream.recording != nullptr) {
    stream.recording->push_back(work);
    return cudaSuccess;
  }
  ++emulator::machine().launches;
  ++stream.operations;
  if (fault != emulator::Fault::Wrong)
    stream.enqueue([work, device = stream.device] { emulator::on_device(device, work); });
  return cudaSuccess;
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  *stream = emulator_create_stream(emulator::use_context());
  (*stream)->waits_for_default = flags == cudaStreamDefault;
  return cudaSuccess;
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  emulator::stream_of(stream).finish();
  return cudaSuccess;
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  ++emulator::machine().waits;
  emulator::stream_of(stream).finish();
  return cudaSuccess;
}

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return create_handle<cudaError_t>(event);
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy_handle<cudaError_t>(event); }
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  auto& stream = emulator::stream_of(handle);
  if (event->device != stream.device) return cudaErrorInvalidResourceHandle;
  *event = {stream.device, &stream, stream.queued()};
  return cudaSuccess;
}
inline cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  ++emulator::machine().copy_waits;
  if (event->stream != nullptr) event->stream->finish(event->queued);
  return cudaSuccess;
}
inline cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (event->stream != nullptr) emulator::stream_of(stream).wait_for(*event->stream, event->queued);
  return cudaSuccess;
}

inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int /*mode*/) {
  stream->recording = new emulator::Launches;
  return cudaSuccess;
}
inline cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = std::exchange(stream->recording, nullptr);
  return cudaSuccess;
}
inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                                 int /*flags*/) {
  *runnable = new emulator::Launches(*graph);
  return cudaSuccess;
}
inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy_handle<cudaError_t>(graph); }
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return destroy_handle<cudaError_t>(graph); }
inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return launch_on(stream, [launches = *graph] {
    for (const auto& launch : launches) launch();
  });
}

inline cudaError_t cudaHostAlloc(void** data, std::size_t bytes, unsigned /*flags*/) {
  emulator::use_context();
  *data = new char[bytes];
  emulator::machine().pinned.insert(*data);
  return cudaSuccess;
}
inline cudaError_t cudaFreeHost(void* data) {
  // As in CUDA, this waits for the whole GPU.
  for (emulator::Stream& stream : emulator::machine().streams) {
    if (stream.device == emulator::use_context()) stream.finish();
  }
  emulator::machine().pinned.erase(data);
  delete[] static_cast<char*>(data);
  return cudaSuccess;
}

inline cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  return create_handle<cudaError_t>(pool);
}
inline cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t /*none*/) {
  emulator::trim(*pool);
  return cudaSuccess;
}
inline cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  emulator::trim(*pool);
  return destroy_handle<cudaError_t>(pool);
}
/// For a pool of which nothing is in use.
inline cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, int /*reserved bytes*/, std::uint64_t* value) {
  *value = pool->kept_bytes;
  return cudaSuccess;
}
inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, int /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}
inline cudaError_t cudaMallocFromPoolAsync(void** data, std::size_t bytes, cudaMemPool_t pool,
                                           cudaStream_t stream) {
  if (pool->device != emulator::use_context() || emulator::stream_of(stream).device != pool->device)
    return cudaErrorInvalidResourceHandle;
  *data = emulator::allocate(bytes, pool);
  return *data != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}
inline cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  emulator::release(data, emulator::stream_of(stream));
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t handle) {
  auto& stream = emulator::stream_of(handle);
  const bool upload = kind == cudaMemcpyHostToDevice;
  if (emulator::is_device_memory(target, bytes) != upload ||
      emulator::is_device_memory(source, bytes) == upload || stream.recording != nullptr) {
    return cudaErrorInvalidValue;
  }
  ++stream.operations;
  if (!upload) stream.downloaded_bytes += bytes;
  // The driver takes a copy of pageable memory for an upload, and waits for a download into it.
  const bool is_pageable = !emulator::machine().pinned.contains(upload ? source : target);
  const std::string staged =
      upload && is_pageable ? std::string(static_cast<const char*>(source), bytes) : "";
  stream.enqueue([=, device = stream.device] {
    emulator::on_device(device, [&] { std::memcpy(target, staged.empty() ? source : staged.data(), bytes); });
  });
  if (is_pageable && !upload) stream.finish();
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, int /*most shared memory*/, int bytes) {
  if (std::cmp_greater(bytes, emulator::most_shared_bytes())) return cudaErrorInvalidValue;
  emulator::machine().kernels_with_more_shared.insert(reinterpret_cast<const void*>(kernel));
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  const unsigned blocks = config->gridDim.x;
  const unsigned threads = config->blockDim.x;
  if (blocks == 0 || threads == 0 || threads > 1024 || threads % 32 != 0) return cudaErrorInvalidValue;
  const auto* address = reinterpret_cast<const void*>(kernel);
  const std::size_t shared_bytes = config->dynamicSmemBytes;
  const bool has_asked = emulator::machine().kernels_with_more_shared.contains(address);
  if (shared_bytes > (has_asked ? emulator::most_shared_bytes() : std::size_t{48} << 10))
    return cudaErrorInvalidValue;
  emulator::machine().kernels.insert(address);
  return launch_on(config->stream, [=, device = emulator::use_context()] {
    emulator::run_grid(device, blocks, threads, shared_bytes,
                       [&] { emulator::run_watched(kernel, arguments...); });
  });
}
