#include "cuda/device.hpp"

#include <cstdint>

namespace hetra::backend::cuda {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  // Otherwise the next Thrust call would report this error as its own.
  cudaGetLastError();
  throw DeviceError(std::string("CUDA failed while ") + action + ": " + cudaGetErrorString(status));
}

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw DeviceError(std::string("cuBLAS failed while ") + action + ": " + cublasGetStatusString(status));
}

void check(cusolverStatus_t status, const char* action) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  throw DeviceError(std::string("cuSOLVER failed while ") + action + ": status " + std::to_string(status));
}

// A failure here would also fail the next call, which is checked.
Device::Scope::Scope(const Device& device) noexcept : previous_(device.ordinal_) {
  cudaGetDevice(&previous_);
  cudaSetDevice(device.ordinal_);
}

Device::Scope::~Scope() { cudaSetDevice(previous_); }

Device::Device(const Settings& settings) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "looking for a GPU");
  check(cudaGetDevice(&ordinal_), "choosing a GPU");
  if (settings.local_rank) ordinal_ = *settings.local_rank % count;
  ordinal_ = settings.gpu.value_or(ordinal_);
  if (ordinal_ >= count)
    throw DeviceError("there is no GPU " + std::to_string(ordinal_) + "; this machine has " +
                      std::to_string(count));
  const Scope scope(*this);
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal_), "reading the GPU's properties");
  name_ = properties.name;

  std::size_t unused = 0;
  std::size_t installed = 0;
  check(cudaMemGetInfo(&unused, &installed), "measuring the GPU's memory");
  // cuBLAS and cuSOLVER take some of their own.
  budget = unused / 10 * 9;

  if (settings.stream) {
    stream_ = static_cast<cudaStream_t>(*settings.stream);
  } else {
    // It waits for the default stream, on which a caller who names none may still be writing the rows.
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamDefault), "creating a stream");
    own_stream_.reset(stream_);
  }

  // A pool of our own, so that raising its threshold leaves the caller's default pool as it was. Without the
  // threshold the pool gives its memory back at every synchronisation.
  cudaMemPoolProps pool_properties{};
  pool_properties.allocType = cudaMemAllocationTypePinned;
  pool_properties.location.type = cudaMemLocationTypeDevice;
  pool_properties.location.id = ordinal_;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &pool_properties), "creating a memory pool");
  pool_.reset(pool);
  std::uint64_t retained = properties.totalGlobalMem / 4;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &retained), "sizing the memory pool");
}

void* Device::allocate(std::size_t bytes) {
  const Scope scope(*this);
  void* data = nullptr;
  check(cudaMallocFromPoolAsync(&data, bytes, pool_.get(), stream()), "allocating GPU memory");
  return data;
}

void Device::release(void* data) noexcept {
  const Scope scope(*this);
  cudaFreeAsync(data, stream());
}

void Device::upload(void* target, const void* host, std::size_t bytes) {
  const Scope scope(*this);
  // From pageable memory this returns once the source has been staged. Pinned sources are the caller's
  // views, which outlive the download that ends every call.
  check(cudaMemcpyAsync(target, host, bytes, cudaMemcpyHostToDevice, stream()), "copying to the GPU");
}

void Device::download(void* host, const void* source, std::size_t bytes) {
  const Scope scope(*this);
  check(cudaMemcpyAsync(host, source, bytes, cudaMemcpyDeviceToHost, stream()), "copying from the GPU");
  synchronize();
}

void Device::synchronize() {
  const Scope scope(*this);
  check(cudaStreamSynchronize(stream()), "running kernels");
}

cublasHandle_t Device::blas() {
  if (!blas_) {
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle), "starting");
    decltype(blas_) owned(handle);
    check(cublasSetStream(handle, stream()), "taking the stream");
    check(cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH), "setting its precision");
    blas_ = std::move(owned);
  }
  return blas_.get();
}

cusolverDnHandle_t Device::solver() {
  if (!solver_) {
    cusolverDnHandle_t handle = nullptr;
    check(cusolverDnCreate(&handle), "starting");
    decltype(solver_) owned(handle);
    check(cusolverDnSetStream(handle, stream()), "taking the stream");
    solver_ = std::move(owned);
  }
  return solver_.get();
}

}  // namespace hetra::backend::cuda
