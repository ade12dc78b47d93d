# Sets HETRA_HAVE_CUDA, and HETRA_HAVE_GPU if HETRA_NATIVE finds one.
include(ReportMissing)

set(HETRA_HAVE_CUDA OFF)
if(NOT HETRA_CUDA)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # "native" fails without a GPU. The driver compiles the PTX for other chips from Turing on.
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90 CACHE STRING "CUDA architectures")
endif()

set(HETRA_HAVE_GPU OFF)
if(HETRA_NATIVE)
  execute_process(COMMAND nvidia-smi -L RESULT_VARIABLE status OUTPUT_VARIABLE gpus ERROR_QUIET)
  if(status EQUAL 0 AND gpus MATCHES "GPU")
    set(HETRA_HAVE_GPU ON)
    if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.24)
      set(CMAKE_CUDA_ARCHITECTURES native)
    endif()
  endif()
endif()

# C++20 needs nvcc 12.
find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND AND TARGET CUDA::cublas AND TARGET CUDA::cusolver)
  if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)
    set(HETRA_HAVE_CUDA ON)
    return()
  endif()
endif()

hetra_report_missing(HETRA_CUDA
  "No working CUDA toolkit (12 or later, with cuBLAS and cuSOLVER) was found, so only the CPU back end can be built")
