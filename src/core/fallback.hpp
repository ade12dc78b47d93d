// When a GPU that Device::Auto chose fails, the call starts again on the CPU.
#pragma once

#include "hetra/context.hpp"

namespace hetra {

/// Tells all ranks that one of them has left its GPU, so that they start the collective call again.
class Restart : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// One call's chance to leave the GPU.
class Fallback {
 public:
  explicit Fallback(const Context& context) : context_(context) {}
  Fallback(const Fallback&) = delete;
  Fallback& operator=(const Fallback&) = delete;
  ~Fallback();

  /// Whether the exception being handled is one that the CPU can make good. If so, the rest of this call
  /// runs there. So do the context's later calls, unless the GPU only lacked memory.
  bool takes_over();

 private:
  const Context& context_;
  bool has_taken_over_ = false;
};

/// `work` makes its own Job, and must be fit to run again after a failure.
template <class Work>
auto with_fallback(const Context& context, const Work& work) {
  Fallback fallback(context);
  try {
    return work();
  } catch (const Error&) {
    if (!fallback.takes_over()) throw;
  }
  return work();
}

/// The same for work that the ranks do `together`.
template <class Work>
auto together_with_fallback(const Context& context, const Work& work) {
  Fallback fallback(context);
  const auto attempt = [&] {
    try {
      return work();
    } catch (const Error& error) {
      if (fallback.takes_over()) throw Restart(error.what());
      throw;
    }
  };
  // Each rank can ask for one restart.
  for (int restarts = 0;; ++restarts) {
    try {
      return context.ranks().together(attempt);
    } catch (const Restart&) {
      if (restarts == context.ranks().size()) throw;
    }
  }
}

}  // namespace hetra
