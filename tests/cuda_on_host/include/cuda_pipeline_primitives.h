// Copies to shared memory that a thread starts and later waits for.
#pragma once

#include <cuda_runtime.h>

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names
inline void __pipeline_memcpy_async(void* target, const void* source, std::size_t bytes) {
  emulator::start_shared_copy(target, source, bytes);
}
inline void __pipeline_commit() { emulator::commit_shared_copies(); }
inline void __pipeline_wait_prior(std::size_t /*none*/) { emulator::finish_shared_copies(); }
// NOLINTEND(bugprone-reserved-identifier)
