#include "cuda/device.hpp"

#include <cstdint>
#include <utility>

#include "cuda/driver.hpp"

namespace hetra::backend::cuda {
namespace {

int chosen_gpu(const Settings& settings) {
  int count = 0;
  // Having no GPU is no fault.
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess)
    throw DeviceError(std::string("CUDA failed while looking for a GPU: ") + cudaGetErrorString(status));
  int ordinal = 0;
  if (current_context() != nullptr) check(cudaGetDevice(&ordinal), "choosing a GPU");
  if (settings.local_rank) ordinal = *settings.local_rank % count;
  ordinal = settings.gpu.value_or(ordinal);
  if (ordinal >= count)
    throw DeviceError("there is no GPU " + std::to_string(ordinal) + "; this machine has " +
                      std::to_string(count));
  return ordinal;
}

std::string cuda_version(int number) {
  return "CUDA " + std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
}

std::string mebibytes(std::size_t bytes) { return std::to_string(bytes >> 20) + " MiB"; }

}  // namespace

// The constructor has seen the same call succeed.
Device::Scope::Scope(const Device& device) noexcept : previous_(current_context()) {
  cudaSetDevice(device.ordinal_);
}

Device::Scope::~Scope() { set_current_context(previous_); }

Device::Device(const Settings& settings)
    : settings_(settings),
      ordinal_(chosen_gpu(settings)),
      lifetime_scope_(std::in_place, *this),
      stage_(settings.threads) {
  // If this went unchecked and failed, as on a GPU that is full, all that follows would go to another.
  check(cudaSetDevice(ordinal_), "starting on the GPU");
  read_properties();
  measure_memory(0);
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
  create_pool();
  lifetime_scope_.reset();
}

Device::~Device() { lifetime_scope_.emplace(*this); }

void Device::read_properties() {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal_), "reading the GPU's properties");
  name_ = properties.name;
  multiprocessors_ = properties.multiProcessorCount;
  most_shared_bytes_ = static_cast<Index>(properties.sharedMemPerBlockOptin);

  int driver = 0;
  check(cudaDriverGetVersion(&driver), "reading the driver's version");
  const std::string release = driver_release();
  details_ = {{"gpu", std::to_string(ordinal_)},
              {"architecture", "sm_" + std::to_string(10 * properties.major + properties.minor)},
              {"multiprocessors", std::to_string(multiprocessors_)},
              {"memory", ""},
              {"driver", (release.empty() ? "" : release + ", ") + "for " + cuda_version(driver)},
              {"build", cuda_version(CUDART_VERSION) + ", for " HETRA_CUDA_ARCHITECTURES}};
}

void Device::measure_memory(std::size_t kept) {
  std::size_t unused = 0;
  std::size_t installed = 0;
  check(cudaMemGetInfo(&unused, &installed), "measuring the GPU's memory");
  // cuBLAS and cuSOLVER take some of their own.
  budget = (unused + kept) / 10 * 9;
  std::ranges::find_if(details_, [](const auto& detail) { return detail.first == "memory"; })->second =
      mebibytes(unused + kept) + " free of " + mebibytes(installed);
}

bool Device::resume(const Settings& settings) {
  if (chosen_gpu(settings) != ordinal_ || settings.stream != settings_.stream ||
      settings.threads.count != settings_.threads.count)
    return false;
  const Scope scope(*this);
  std::uint64_t kept = 0;
  check(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &kept),
        "measuring the memory pool");
  measure_memory(kept);
  return true;
}

// A pool of our own, so that raising its threshold leaves the caller's default pool as it was. Without the
// threshold the pool gives its memory back at every synchronisation.
void Device::create_pool() {
  cudaMemPoolProps pool_properties{};
  pool_properties.allocType = cudaMemAllocationTypePinned;
  pool_properties.location.type = cudaMemLocationTypeDevice;
  pool_properties.location.id = ordinal_;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &pool_properties), "creating a memory pool");
  pool_.reset(pool);
  std::uint64_t retained = budget / 4;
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

void Device::trim() {
  const Scope scope(*this);
  // The pool has a release only once the stream has reached it.
  synchronize();
  check(cudaMemPoolTrimTo(pool_.get(), 0), "giving back GPU memory");
}

void Device::require_own(const void* data) const {
  const Scope scope(*this);
  cudaPointerAttributes place{};
  check(cudaPointerGetAttributes(&place, data), "locating the caller's data");
  if (place.type == cudaMemoryTypeManaged) return;
  // A kernel that followed it would fail, and with it every later call in the caller's CUDA context.
  if (place.type != cudaMemoryTypeDevice)
    throw InvalidArgument(
        "the data are said to be on the GPU, but all or part of them are not in its memory");
  if (place.device == ordinal_) return;
  throw InvalidArgument("the data are on GPU " + std::to_string(place.device) +
                        ", and the context is for GPU " + std::to_string(ordinal_));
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
