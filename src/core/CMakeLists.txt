hetra_add_layer(core)
# Its headers show the back ends' contract and Eigen.
target_link_libraries(hetra_see_core INTERFACE hetra_contract hetra_eigen OpenMP::OpenMP_CXX)
hetra_unite(hetra_core core
  checks.cpp columns.cpp communicator.cpp context.cpp device_check.cpp fallback.cpp job.cpp kept_gpus.cpp kernel.cpp messages.cpp
  operations.cpp)
target_compile_definitions(hetra_core PRIVATE HETRA_VERSION="${PROJECT_VERSION}")

# NVTX is a header alone, so a build without CUDA can have it too.
target_sources(hetra_core PRIVATE profiler_range.cpp)
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NVTX_INCLUDE_DIR)
  set_source_files_properties(profiler_range.cpp PROPERTIES
    COMPILE_DEFINITIONS HETRA_HAVE_NVTX COMPILE_OPTIONS "-idirafter${NVTX_INCLUDE_DIR}")
endif()

# Apart, so that tests can reach what the shared library hides.
add_library(hetra_device_choice STATIC)
hetra_unite(hetra_device_choice device_choice device_choice.cpp speed_trials.cpp)
target_link_libraries(hetra_device_choice PUBLIC hetra_see_core hetra_see_support hetra_backends)

if(HETRA_STATIC)
  set(module_folder ${HETRA_MODULE_DIR})
  if(HETRA_INSTALL)
    set(module_folder ${CMAKE_INSTALL_FULL_LIBDIR}/hetra)
  endif()
  configure_file(module_folder.cpp.in module_folder.cpp @ONLY)
  target_sources(hetra_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/module_folder.cpp)
endif()
