#include "cuda/driver.hpp"

#include <dlfcn.h>

#include <fstream>

namespace hetra::backend::cuda {
namespace {

/// Looked up rather than linked, so that building needs no driver. The loader has found it by now.
template <class Argument>
auto driver_function(const char* name) {
  return reinterpret_cast<int (*)(Argument)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL), name));
}

}  // namespace

// A failure of these would also fail the next call of the runtime, which is checked.
void* current_context() noexcept {
  static const auto get = driver_function<void**>("cuCtxGetCurrent");
  void* context = nullptr;
  get(&context);
  return context;
}

void set_current_context(void* context) noexcept {
  static const auto set = driver_function<void*>("cuCtxSetCurrent");
  set(context);
}

std::string driver_release() {
  std::string release;
  std::ifstream("/sys/module/nvidia/version") >> release;
  return release;
}

}  // namespace hetra::backend::cuda
