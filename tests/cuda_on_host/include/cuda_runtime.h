// The part of the CUDA runtime that hetra uses, on the emulator.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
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
extern dim3 threadIdx;
extern dim3 blockIdx;
inline void __syncthreads() { emulator::barrier(); }
template <class T>
T __shfl_sync(unsigned /*mask*/, T value, int lane) {
  return static_cast<T>(emulator::exchange({value})[lane][0]);
}
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline int __double2hiint(double value) { return static_cast<int>(std::bit_cast<std::int64_t>(value) >> 32); }
inline int __double2loint(double value) { return static_cast<int>(std::bit_cast<std::int64_t>(value)); }
inline double __hiloint2double(int high, int low) {
  return std::bit_cast<double>(std::int64_t{high} << 32 | static_cast<unsigned>(low));
}
// NOLINTEND(bugprone-reserved-identifier)

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum {
  cudaStreamDefault,
  cudaStreamNonBlocking,
  cudaStreamCaptureModeThreadLocal,
  cudaEventDisableTiming,
  cudaHostAllocDefault,
  cudaMemAllocationTypePinned,
  cudaMemLocationTypeDevice,
  cudaMemPoolAttrReleaseThreshold
};

using EmulatedHandle = emulator::Stream;
using cudaStream_t = EmulatedHandle*;
using cudaMemPool_t = EmulatedHandle*;
using cudaEvent_t = emulator::Event*;
using cudaGraph_t = emulator::Launches*;
using cudaGraphExec_t = emulator::Launches*;

template <class Status, class Handle>
Status create_handle(Handle** handle) {
  *handle = new Handle;
  return Status{};
}

template <class Status, class Handle>
Status destroy_handle(Handle* handle) {
  delete handle;
  return Status{};
}

struct cudaDeviceProp {
  const char* name;
  std::size_t totalGlobalMem;
  int multiProcessorCount;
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
  *properties = {device == 0 ? "host emulation" : "second host emulation", std::size_t{1} << 30, 3};
  return cudaSuccess;
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return create_handle<cudaError_t>(stream);
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy_handle<cudaError_t>(stream); }
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  emulator::stream_of(stream).finish_copies();
  return cudaSuccess;
}

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return create_handle<cudaError_t>(event);
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy_handle<cudaError_t>(event); }
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  auto& stream = emulator::stream_of(handle);
  *event = {&stream, stream.copies_done + stream.waiting_copies.size()};
  return cudaSuccess;
}
inline cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  emulator::stream_of(event->stream).finish_copies(event->copies);
  return cudaSuccess;
}
inline cudaError_t cudaStreamWaitEvent(cudaStream_t /*stream*/, cudaEvent_t event, unsigned /*flags*/) {
  return cudaEventSynchronize(event);
}

inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int /*mode*/) {
  return create_handle<cudaError_t>(&stream->recording);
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
  ++emulator::stream_of(stream).operations;
  cudaStreamSynchronize(stream);
  for (const auto& launch : *graph) launch();
  return cudaSuccess;
}

inline cudaError_t cudaHostAlloc(void** data, std::size_t bytes, unsigned /*flags*/) {
  *data = new char[bytes];
  emulator::pinned.insert(*data);
  return cudaSuccess;
}
inline cudaError_t cudaFreeHost(void* data) {
  emulator::pinned.erase(data);
  delete[] static_cast<char*>(data);
  return cudaSuccess;
}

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
inline cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  cudaStreamSynchronize(stream);
  emulator::release(data);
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
  stream.waiting_copies.emplace_back(
      [=] { emulator::on_device([&] { std::memcpy(target, source, bytes); }); });
  if (!emulator::pinned.contains(upload ? source : target)) stream.finish_copies();
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  const unsigned blocks = config->gridDim.x;
  const unsigned threads = config->blockDim.x;
  if (blocks == 0 || threads == 0 || threads > 1024 || threads % 32 != 0) return cudaErrorInvalidValue;
  emulator::Launches launch{[=] { emulator::run_grid(blocks, threads, [&] { kernel(arguments...); }); }};
  emulator::Launches* recording = emulator::stream_of(config->stream).recording;
  if (recording == nullptr) return cudaGraphLaunch(&launch, config->stream);
  recording->push_back(launch[0]);
  return cudaSuccess;
}
