# The CPU kernels at AVX-512's vector width; the compiler splits the vectors where the processor lacks it.
# They pair their terms on any processor, and the baseline never does.
hetra_add_module(hetra_wide wide ${PROJECT_SOURCE_DIR}/kernels/cpu/module.cpp)
hetra_add_cpu_sources(hetra_wide wide)
target_compile_definitions(hetra_wide PRIVATE HETRA_VECTOR_BYTES=64 HETRA_SPARE_ADDERS)
target_compile_options(hetra_wide PRIVATE -Wno-psabi)
set_target_properties(hetra_wide PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(hetra_backend_tests fixture.cpp)
hetra_unite(hetra_backend_tests backend_tests
  check_test.cpp domain_tasks_test.cpp domains_test.cpp factorization_test.cpp gaussian_test.cpp jets_test.cpp memory_test.cpp)
target_link_libraries(hetra_backend_tests PRIVATE hetra_backends hetra_eigen GTest::gtest_main)
target_compile_definitions(hetra_backend_tests PRIVATE
  HETRA_MODULE_DIR="${HETRA_MODULE_DIR}"
  HETRA_WIDE_MODULE="$<TARGET_FILE:hetra_wide>"
  HETRA_CUDA_ON_HOST="$<TARGET_FILE:hetra_cuda_on_host>")
# scripts/sanitize runs no test on these.
if(NOT HETRA_SANITIZE)
  add_dependencies(hetra_backend_tests hetra_wide hetra_cuda_on_host)
endif()
gtest_discover_tests(hetra_backend_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)
