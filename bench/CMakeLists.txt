find_package(benchmark REQUIRED)

add_executable(hetra_bench main.cpp workloads.cpp)
target_link_libraries(hetra_bench PRIVATE hetra_backends benchmark::benchmark OpenMP::OpenMP_CXX)
target_compile_definitions(hetra_bench PRIVATE HETRA_MODULE_DIR="${HETRA_MODULE_DIR}")

if(HETRA_BACKENDS_ONLY)
  return()
endif()

hetra_add_module(hetra_stand_in_gpu stand_in_gpu stand_in_gpu.cpp EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/stand_in_gpu.map)
target_link_libraries(hetra_stand_in_gpu PRIVATE hetra_backends)
target_compile_definitions(hetra_stand_in_gpu PRIVATE HETRA_MODULE_DIR="${HETRA_MODULE_DIR}")
set_target_properties(hetra_stand_in_gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

find_package(fmt REQUIRED)
add_executable(hetra_bench_fit fit.cpp)
target_link_libraries(hetra_bench_fit PRIVATE hetra::hetra)
add_executable(hetra_bench_reading reading.cpp)
target_link_libraries(hetra_bench_reading PRIVATE hetra::io fmt::fmt)

if(HETRA_HAVE_MPI)
  add_executable(hetra_bench_ranks ranks.cpp)
  target_link_libraries(hetra_bench_ranks PRIVATE hetra::hetra fmt::fmt MPI::MPI_CXX)
endif()
