hetra_add_layer(core)
# Its headers show the back ends' contract and Eigen.
target_link_libraries(hetra_see_core INTERFACE hetra_contract hetra_eigen OpenMP::OpenMP_CXX)
hetra_unite(hetra_core core
  checks.cpp columns.cpp communicator.cpp context.cpp device_check.cpp fallback.cpp job.cpp kept_gpus.cpp kernel.cpp messages.cpp
  large_algebra.cpp operations.cpp)
target_compile_definitions(hetra_core PRIVATE HETRA_VERSION="${PROJECT_VERSION}")

# Apart, so that tests can reach what the shared library hides.
add_library(hetra_numerics STATIC)
hetra_unite(hetra_numerics numerics
  device_choice.cpp discrete_gaussian.cpp linear_algebra.cpp quadratic_program.cpp quasi_newton.cpp speed_trials.cpp)
target_link_libraries(hetra_numerics PUBLIC hetra_see_core hetra_see_support hetra_backends PRIVATE LIBLBFGS::lbfgs)
