add_library(hetra_contract INTERFACE)
target_include_directories(hetra_contract INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

add_library(hetra_eigen INTERFACE)
target_link_libraries(hetra_eigen INTERFACE Eigen3::Eigen)
# Threads are ours to place: Eigen's own would change the order of summation.
target_compile_definitions(hetra_eigen INTERFACE EIGEN_DONT_PARALLELIZE)
# An archive hides nothing, and the linker would merge our Eigen with the caller's, which may align its memory
# otherwise. So ours gets another namespace.
if(HETRA_STATIC)
  target_compile_definitions(hetra_eigen INTERFACE $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>>:Eigen=HetraEigen>)
endif()

# hetra_add_module(TARGET FILE SOURCE... [EXPORTS VERSION_SCRIPT])
function(hetra_add_module target file)
  cmake_parse_arguments(PARSE_ARGV 2 given "" EXPORTS "")
  if(NOT given_EXPORTS)
    set(given_EXPORTS ${PROJECT_SOURCE_DIR}/kernels/module.map)
  endif()
  add_library(${target} MODULE ${given_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE hetra_contract)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${file} LIBRARY_OUTPUT_DIRECTORY ${HETRA_MODULE_DIR})
  hetra_export_only(${target} ${given_EXPORTS})
endfunction()

function(hetra_add_cpu_sources target level)
  set(sources cholesky cpu_backend domain_gls domain_tasks factorization gaussian mixed_tasks mixture_sums
              pair_distances product response_fits segment_gram spreads table_tasks whitening)
  list(TRANSFORM sources REPLACE ".+" "${PROJECT_SOURCE_DIR}/kernels/cpu/\\0.cpp")
  target_sources(${target} PRIVATE ${sources})
  target_compile_definitions(${target} PRIVATE HETRA_CPU_LEVEL_NAME="${level}")
  target_compile_options(${target} PRIVATE -ffp-contract=fast -fno-math-errno)
  target_link_libraries(${target} PRIVATE hetra_eigen OpenMP::OpenMP_CXX)
endfunction()

# The sanitizers' checks keep Clang from inlining Eigen's lanes, which makes every fit five times as slow.
if(HETRA_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set_source_files_properties(cpu/domain_tasks.cpp PROPERTIES COMPILE_OPTIONS "-O2;-mllvm;-inline-threshold=2000")
endif()

set(check_sources check/batch_probes.cpp check/check.cpp check/domain_probes.cpp check/equation_probes.cpp check/point_probes.cpp check/table_probes.cpp
                  reference/reference_backend.cpp)
# The checks work on a few numbers, so the time to compile them is what counts.
add_library(hetra_backends STATIC reference/reference.cpp system/threads.cpp)
hetra_unite(hetra_backends checks QUICK loader.cpp ${check_sources})
hetra_add_cpu_sources(hetra_backends baseline)
target_link_libraries(hetra_backends PUBLIC hetra_contract PRIVATE ${CMAKE_DL_LIBS})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(needed_levels x86-64-v3 x86-64-v4)
  if(HETRA_NATIVE AND EXISTS /proc/cpuinfo)
    file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512vl LIMIT_COUNT 1)
    if(has_avx512)
      set(needed_levels x86-64-v4)
    else()
      set(needed_levels x86-64-v3)
    endif()
  endif()
  foreach(level x86-64-v3 x86-64-v4)
    hetra_add_module(hetra_${level} ${level} cpu/module.cpp)
    hetra_add_cpu_sources(hetra_${level} ${level})
    target_compile_options(hetra_${level} PRIVATE -march=${level})
    if(level IN_LIST needed_levels)
      add_dependencies(hetra_backends hetra_${level})
    endif()
    hetra_install(hetra_${level})
  endforeach()
endif()

# These are mostly element-wise steps, and Thrust's headers take most of their time to compile.
set(light_sources cuda/cholesky.cu cuda/distances.cu cuda/factorization.cu cuda/part_sums.cu cuda/table_tasks.cu)
set(cuda_sources apply_map.cpp batched_cholesky.cpp cuda_backend.cpp device.cpp handles.cpp pinned_stage.cpp
                 domain_tasks.cu domains.cu kernel_sums.cu pair_distances.cu response_fits.cu spreads.cu)
list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/cuda/)
list(TRANSFORM light_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(HETRA_CUDA_SOURCES ${cuda_sources} ${light_sources} PARENT_SCOPE)

if(HETRA_HAVE_CUDA)
  hetra_add_module(hetra_cuda cuda ${cuda_sources} cuda/driver.cpp)
  hetra_unite(hetra_cuda cuda ${light_sources})
  string(JOIN " " architectures ${CMAKE_CUDA_ARCHITECTURES})
  set_source_files_properties(cuda/device.cpp PROPERTIES COMPILE_DEFINITIONS HETRA_CUDA_ARCHITECTURES="${architectures}")
  # CMake before 3.25.2 does not know that nvcc has C++20, and would pass a standard of its own.
  set(CMAKE_CUDA_STANDARD_DEFAULT "")
  target_compile_options(hetra_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--extended-lambda>")
  target_link_libraries(hetra_cuda PRIVATE CUDA::cudart_static CUDA::cublas CUDA::cusolver ${CMAKE_DL_LIBS})
  if(HETRA_HAVE_GPU OR NOT HETRA_NATIVE)
    add_dependencies(hetra_backends hetra_cuda)
  endif()
  hetra_install(hetra_cuda)
  if(HETRA_WHEEL_EXTRAS)
    hetra_take_from_wheel(hetra_cuda nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib)
  endif()
else()
  # A module left by an earlier configuration would still be loaded.
  file(REMOVE ${HETRA_MODULE_DIR}/cuda.so)
endif()
