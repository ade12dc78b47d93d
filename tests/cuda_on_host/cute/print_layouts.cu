// Prints fragment_layouts.hpp from CuTe's MMA_Traits, NVIDIA's own description of the tensor instructions.
#include <cstdio>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm90.hpp>

namespace {

template <class Layout>
void print_table(const char* name, Layout layout) {
  const int registers = cute::size<1>(layout);
  std::printf("  static constexpr int %s[32][%d] = {", name, registers);
  for (int lane = 0; lane < 32; ++lane) {
    std::printf(lane % 4 == 0 ? "\n      {" : " {");
    for (int r = 0; r < registers; ++r)
      std::printf(r == 0 ? "%d" : ", %d", static_cast<int>(layout(lane, r)));
    std::printf("},");
  }
  std::printf("};\n");
}

template <class Instruction>
void print_instruction(const char* name) {
  using Traits = cute::MMA_Traits<Instruction>;
  const typename Traits::Shape_MNK shape;
  std::printf("\nstruct %s {\n  static constexpr int kM = %d, kN = %d, kK = %d;\n", name,
              static_cast<int>(cute::get<0>(shape)), static_cast<int>(cute::get<1>(shape)),
              static_cast<int>(cute::get<2>(shape)));
  print_table("kA", typename Traits::ALayout());
  print_table("kB", typename Traits::BLayout());
  print_table("kC", typename Traits::CLayout());
  std::printf("};\n");
}

}  // namespace

int main() {
  std::printf(
      "// Written by cute/print_layouts.cu from CuTe's MMA_Traits; tests/cli/test_machine_code.py compares "
      "it.\n"
      "// For each lane and register, the entry that it holds: m + M k of A, n + N k of B, and m + M n of "
      "C.\n"
      "#pragma once\n\n// clang-format off\nnamespace emulator {\n");
  print_instruction<cute::SM80_8x8x4_F64F64F64F64_TN>("Double8x8x4");
  print_instruction<cute::SM90_16x8x8_F64F64F64F64_TN>("Double16x8x8");
  print_instruction<cute::SM80_16x8x16_F32F16F16F32_TN>("Half16x8x16");
  std::printf("\n}  // namespace emulator\n");
}
