# The CUDA back end's sources, compiled as C++ against the stand-in headers.
set_source_files_properties(${HETRA_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)
hetra_add_module(hetra_cuda_on_host cuda_on_host ${HETRA_CUDA_SOURCES} machine.cpp memory.cpp threads.cpp
  EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_definitions(hetra_cuda_on_host PRIVATE HETRA_CUDA_ARCHITECTURES="the emulator")
# The fortified longjmp refuses to go to another stack.
set_source_files_properties(threads.cpp PROPERTIES COMPILE_OPTIONS "-O2;-U_FORTIFY_SOURCE")
target_include_directories(hetra_cuda_on_host BEFORE PRIVATE include)
target_link_libraries(hetra_cuda_on_host PRIVATE OpenMP::OpenMP_CXX)
# Guard pages watch global memory; this watches the arrays in shared memory and registers, and paired loads.
target_compile_options(hetra_cuda_on_host PRIVATE -O1 -fno-strict-aliasing -fsanitize=bounds,alignment -fsanitize-undefined-trap-on-error)
set_target_properties(hetra_cuda_on_host PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
