#include "core/forking.hpp"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>

#include <atomic>

namespace hetra {

bool may_use_threads() {
  // Looked up, because another package may have loaded its own, older copy of the runtime first.
  static const auto end_threads =
      reinterpret_cast<decltype(&omp_pause_resource_all)>(dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
  static std::atomic<bool> has_ended_threads = true;
  static std::atomic<bool> has_lost_threads = false;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { has_ended_threads = end_threads != nullptr && end_threads(omp_pause_soft) == 0; },
                     nullptr, [] { has_lost_threads = has_lost_threads || !has_ended_threads; });
  return !has_lost_threads;
}

}  // namespace hetra
