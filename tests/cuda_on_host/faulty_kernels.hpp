// Small kernels with the mistakes that the emulator must find, and beside each the same without the mistake.
#pragma once

namespace emulator::test {

enum class Wait { Not, Shuffle, Warp, Block };

/// Each thread writes its number to shared memory, waits, and gives that of the thread `number ^ partner`.
void swap_values(double* out, int partner, Wait wait);
/// All threads read one cell of shared memory, and after a wait the given one writes it.
void overwrite_value(double* out, int writer, Wait wait);
/// Each block reads a cell of shared memory that only the first so many blocks have written.
void read_shared(double* out, int writing_blocks);
/// Thread t of block b writes out[b * stride + t].
void fill_bytes(char* out, int stride);
void copy_first(double* out, const double* source);
void multiply_and_add(double* out, double a, double b, double c);

}  // namespace emulator::test
