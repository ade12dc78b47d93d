#include "cuda/device.hpp"

#include <cstdint>
#include <utility>

namespace hetra::backend::cuda {

// A failure here would also fail the next call, which is checked.
Device::Scope::Scope(const Device& device) noexcept : previous_(device.ordinal_) {
  cudaGetDevice(&previous_);
  cudaSetDevice(device.ordinal_);
}

Device::Scope::~Scope() { cudaSetDevice(previous_); }

Device::Device(const Settings& settings) : stage_(settings.threads) {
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
  multiprocessors_ = properties.multiProcessorCount;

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

  cudaStream_t side = nullptr;
  check(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking), "creating a stream");
  side_stream_.reset(side);
  uploaded_ = make_event();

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

void* Device::upload(const void* host, std::size_t bytes) {
  const Scope scope(*this);
  // On the side stream a long copy passes the kernels that are queued. A caller's stream gets all the work.
  const bool is_aside = own_stream_ && bytes >= PinnedStage::kLeastBytes;
  cudaStream_t queue = is_aside ? side_stream_.get() : stream();
  void* data = nullptr;
  check(cudaMallocFromPoolAsync(&data, bytes, pool_.get(), queue), "allocating GPU memory");
  const auto free = [queue](void* unused) { cudaFreeAsync(unused, queue); };
  std::unique_ptr<void, decltype(free)> owned(data, free);
  stage_.upload(data, host, bytes, queue);
  if (is_aside) {
    check(cudaEventRecord(uploaded_.get(), queue), "copying to the GPU");
    check(cudaStreamWaitEvent(stream(), uploaded_.get(), 0), "copying to the GPU");
  }
  return owned.release();
}

void Device::download(void* host, const void* source, std::size_t bytes) {
  const Scope scope(*this);
  stage_.download(host, source, bytes, stream());
  synchronize();
}

void Device::synchronize() {
  const Scope scope(*this);
  check(cudaStreamSynchronize(stream()), "running kernels");
}

Device::Graph Device::record(const std::function<void()>& work) {
  // The caller's stream may be the default one, which cannot record.
  cudaStream_t side = side_stream_.get();
  check(cudaStreamBeginCapture(side, cudaStreamCaptureModeThreadLocal), "recording launches");
  cudaStream_t usual = std::exchange(stream_, side);
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  stream_ = usual;
  cudaGraph_t launches = nullptr;
  const cudaError_t status = cudaStreamEndCapture(side, &launches);
  const Owned<cudaGraph_t, cudaGraphDestroy> owned(launches);
  if (failure) std::rethrow_exception(failure);
  check(status, "recording launches");
  cudaGraphExec_t graph = nullptr;
  check(cudaGraphInstantiateWithFlags(&graph, launches, 0), "recording launches");
  return Graph(graph);
}

void Device::replay(const Graph& graph) {
  check(cudaGraphLaunch(graph.get(), stream()), "replaying launches");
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
