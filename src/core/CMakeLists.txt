hetra_add_layer(core)
# Its headers show the back ends' contract and Eigen.
target_link_libraries(hetra_see_core INTERFACE hetra_contract hetra_eigen OpenMP::OpenMP_CXX)
hetra_unite(hetra_core core
  checks.cpp columns.cpp communicator.cpp context.cpp device_check.cpp fallback.cpp job.cpp kept_gpus.cpp kernel.cpp messages.cpp
  operations.cpp)
target_compile_definitions(hetra_core PRIVATE HETRA_VERSION="${PROJECT_VERSION}")

# Apart, so that tests can reach what the shared library hides.
add_library(hetra_device_choice STATIC)
hetra_unite(hetra_device_choice device_choice device_choice.cpp speed_trials.cpp)
target_link_libraries(hetra_device_choice PUBLIC hetra_see_core hetra_see_support hetra_backends)
