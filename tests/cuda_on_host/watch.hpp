// Checks each load and store of a kernel by CUDA's rules, whatever order the emulator has run its threads in.
//
// Two accesses to one place, of which one writes, must be ordered: by being one thread's, by a barrier of
// their block or warp, or by being in different launches. A block must write shared memory before it reads
// it. And a thread may touch only its own stack, constants, shared memory and allocations on its GPU. A
// breach is printed with its place in the code, and ends the process.
#pragma once

#include <cstddef>
#include <span>

namespace emulator::watch {

// The scheduler says where it is. Each of these lies within the one before it.
void begin_launch(int device, std::span<const double> dynamic_shared);
void begin_block();
/// All threads of the block have passed a barrier.
void begin_phase();
/// A warp runs alone, until it has passed a barrier of its own.
void begin_stretch();
void enter_thread(unsigned thread, const void* stack, std::size_t stack_bytes);

/// Only a kernel's own accesses count, and not the emulator's. Returns what it was before.
bool set_watching(bool is_watching);

/// For a copy that the emulator does on behalf of the current thread.
void read(const void* data, std::size_t bytes, const void* code);
void write(const void* data, std::size_t bytes, const void* code);

/// Before an allocation is released.
void forget(const void* allocation);

}  // namespace emulator::watch
