# The CUDA back end's sources, compiled as C++ against the stand-in headers.
add_library(hetra_emulator OBJECT machine.cpp memory.cpp threads.cpp watch.cpp)
target_link_libraries(hetra_emulator PUBLIC hetra_contract ${CMAKE_DL_LIBS})
target_include_directories(hetra_emulator BEFORE PUBLIC include)
# The fortified longjmp refuses to go to another stack.
target_compile_options(hetra_emulator PRIVATE -O2 -U_FORTIFY_SOURCE)

# nvcc fuses a product with the sum that follows it, which changes the rounding.
include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return __builtin_cpu_supports(\"fma\") ? 0 : 1; }" HETRA_HAVE_X86_FMA)
target_compile_options(hetra_emulator PUBLIC -ffp-contract=fast $<$<BOOL:${HETRA_HAVE_X86_FMA}>:-mfma>)

# hetra_emulate(FILE...): compiles the files' kernels with the hooks of watch.cpp. The other two sanitizers watch
# the arrays within shared memory and registers, and paired loads.
function(hetra_emulate)
  set(options -O1 -g1 -fno-strict-aliasing -fsanitize=bounds,alignment -fsanitize-undefined-trap-on-error)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND options -fexpensive-optimizations -fsanitize=thread --param=tsan-instrument-func-entry-exit=0)
  elseif(NOT HETRA_SANITIZE)
    list(APPEND options -fsanitize=thread -fno-sanitize-thread-func-entry-exit -fno-sanitize-thread-atomics)
  endif()
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${options}")
endfunction()

set(kernels ${HETRA_CUDA_SOURCES})
list(FILTER kernels INCLUDE REGEX "\\.cu$")
hetra_emulate(${kernels} faulty_kernels.cpp)
hetra_add_module(hetra_cuda_on_host cuda_on_host ${HETRA_CUDA_SOURCES} EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(hetra_cuda_on_host PRIVATE hetra_emulator)
target_include_directories(hetra_cuda_on_host BEFORE PRIVATE include)
target_compile_definitions(hetra_cuda_on_host PRIVATE HETRA_CUDA_ARCHITECTURES="the emulator")
set_target_properties(hetra_cuda_on_host PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(NOT HETRA_SANITIZE)
  add_executable(hetra_emulator_tests emulator_test.cpp faulty_kernels.cpp)
  target_link_libraries(hetra_emulator_tests PRIVATE hetra_emulator GTest::gtest_main)
  gtest_discover_tests(hetra_emulator_tests DISCOVERY_MODE PRE_TEST)
endif()
