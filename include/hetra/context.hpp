#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hetra/communicator.hpp"
#include "hetra/error.hpp"
#include "hetra/note.hpp"

namespace hetra {

enum class Device {
  /// The faster for each call, by speeds that are measured once in a process. If the GPU then gives a wrong
  /// answer to its check, fails or lacks memory, the call finishes on the CPU.
  Auto,
  Cpu,
  Cuda,  ///< the GPU, or a DeviceError
};

struct HETRA_API ContextOptions {
  Device device = Device::Auto;
  /// 0 takes as many as OpenMP would, within this rank's share of the machine. Results do not depend on it.
  int threads = 0;
  /// Called on the caller's thread during long stages, with the fraction done, or 0 if that is not known.
  /// Return false to cancel.
  std::function<bool(std::string_view stage, double fraction)> progress;
  /// The GPU's number. By default it is the local rank modulo the GPUs, or without ranks the current GPU.
  std::optional<int> gpu;
  /// A cudaStream_t of that GPU, on which all copies and kernels are then queued. A call may read its inputs
  /// behind earlier work on the stream, and has finished with them when it returns.
  std::optional<void*> stream;
  /// Bytes of working memory, on the host and on the GPU each. Work on rows is cut into parts that fit, and
  /// what cannot be cut is a DataError. 0 is what the machine has.
  Index memory_budget = 0;
  /// With several ranks, the calls marked "collective" share their work. All others stay on their own rank.
  std::shared_ptr<Communicator> communicator;
  /// Called with the cause, the first time that Device::Auto leaves a GPU which has failed.
  std::function<void(std::string_view cause)> on_fallback;
  /// For contexts that last one call each. When such a context ends, the next one takes over its streams, its
  /// libraries' handles and its pools of memory, which are slow to make. `release_kept_gpus` frees them.
  bool keeps_gpu = false;

  void validate() const;
};

/// How a call ran.
struct Report {
  struct Stage {
    std::string name;
    double seconds = 0;
  };
  std::string backend;  ///< "cpu" or "cuda"
  std::string reason;   ///< why that back end
  std::vector<Stage> stages;
  Convergence convergence = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
};

struct CudaStatus {
  bool built = false;
  bool available = false;
  std::string reason;  ///< the GPU's name, or why there is none
};

struct ContextState;

/// The hardware that calls run on. Use a context from one thread at a time.
class HETRA_API Context {
 public:
  explicit Context(const ContextOptions& options = {});
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  /// "x86-64-v4" (AVX-512), "x86-64-v3" (AVX2) or "baseline". The variable HETRA_CPU_LEVEL forces one.
  [[nodiscard]] std::string cpu_level() const;
  [[nodiscard]] int threads() const;
  [[nodiscard]] Communicator& ranks() const;
  /// Calls the progress callback for a stage of your own, and throws Cancelled if it says so.
  void pulse(std::string_view stage, double fraction = 0) const;
  /// Throws a DataError if these bytes of data are past the budget, which counts as at least 64 MiB, and with
  /// `Device::Cuda` as all of the memory. The message says that `purpose` would take them, and gives the
  /// `remedy`.
  void require_memory(double bytes, std::string_view purpose, std::string_view remedy) const;
  /// Starts CUDA and checks a first kernel, if that has not been tried yet.
  [[nodiscard]] CudaStatus cuda() const;
  /// Gives back the GPU memory that earlier calls have left in the context's pool, which is at most a quarter
  /// of what was free at its start.
  void release_gpu_memory() const;

 private:
  friend ContextState& state_of(const Context& context);
  std::unique_ptr<ContextState> state_;
};

/// Frees all that contexts with `keeps_gpu` have left behind.
HETRA_API void release_kept_gpus();

/// A copy of a view in any memory.
HETRA_API Matrix to_host(const Context& context, MatrixView view);

HETRA_API std::string_view version();

}  // namespace hetra
