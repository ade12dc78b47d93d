include(PlainLibrary)
find_package(fmt REQUIRED)
find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/chi_squared.hpp REQUIRED)
hetra_find_plain_library(LIBSVM::svm svm.h svm)
hetra_find_plain_library(LIBLBFGS::lbfgs lbfgs.h lbfgs)

# hetra_add_library(TARGET ALIAS SOURCE... [EXPORTS VERSION_SCRIPT]); without a script it is a C++ API.
function(hetra_add_library target alias)
  cmake_parse_arguments(PARSE_ARGV 2 given "" EXPORTS "")
  add_library(${target} SHARED ${given_UNPARSED_ARGUMENTS})
  add_library(hetra::${alias} ALIAS ${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  if(NOT given_EXPORTS)
    set(given_EXPORTS ${PROJECT_SOURCE_DIR}/src/exports.map)
    target_compile_features(${target} PUBLIC cxx_std_20)
  endif()
  target_link_libraries(${target} PRIVATE fmt::fmt)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${alias})
  # A wheel cannot hold the links that versions need.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
  hetra_export_only(${target} ${given_EXPORTS})
  hetra_install(${target})
endfunction()

# Apart, so that tests can reach what the shared library hides.
add_library(hetra_numerics STATIC
  core/device_choice.cpp core/linear_algebra.cpp core/quadratic_program.cpp core/quasi_newton.cpp core/speed_trials.cpp)
target_include_directories(hetra_numerics PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hetra_numerics PUBLIC hetra_backends hetra_eigen PRIVATE LIBLBFGS::lbfgs)

hetra_add_library(hetra hetra
  core/checks.cpp
  core/columns.cpp
  core/communicator.cpp
  core/context.cpp
  core/device_check.cpp
  core/fallback.cpp
  core/job.cpp
  core/kernel.cpp
  core/operations.cpp
  diffs/aliasing.cpp
  diffs/covariance_forms.cpp
  diffs/domain_gls.cpp
  diffs/fit.cpp
  diffs/gathering.cpp
  diffs/merging.cpp
  diffs/mixture_likelihood.cpp
  diffs/mixture_search.cpp
  diffs/pairwise.cpp
  diffs/pooling.cpp
  diffs/prediction.cpp
  diffs/reduced_domains.cpp
  diffs/reml.cpp
  diffs/simulation.cpp
  diffs/summaries.cpp
  diffs/variances.cpp
  learnware/columns.cpp
  learnware/kmeans.cpp
  learnware/learnwares.cpp
  learnware/mixture/coverage.cpp
  learnware/mixture/frame.cpp
  learnware/mixture/landscape.cpp
  learnware/mixture/links.cpp
  learnware/mixture/portrait.cpp
  learnware/mixture/reuse.cpp
  learnware/mixture/search.cpp
  learnware/mixture/shortlist.cpp
  learnware/models/forest.cpp
  learnware/models/model.cpp
  learnware/models/svm.cpp
  learnware/models/svm_training.cpp
  learnware/reuse/ensemble.cpp
  learnware/reuse/opinions.cpp
  learnware/reuse/prediction.cpp
  learnware/reuse/stacking.cpp
  learnware/spec/column_statistics.cpp
  learnware/spec/creation.cpp
  learnware/spec/herding.cpp
  learnware/spec/neighbours.cpp
  learnware/spec/privacy.cpp
  learnware/spec/reduced_set.cpp
  learnware/spec/row_order.cpp
  learnware/spec/scaled_rows.cpp
  learnware/spec/spec.cpp
  learnware/subspace/components.cpp
  learnware/subspace/factorization_problem.cpp
  learnware/subspace/projection.cpp
  learnware/subspace/reuse.cpp
  learnware/subspace/search.cpp
  learnware/subspace/subspace.cpp)
target_include_directories(hetra SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
target_link_libraries(hetra PRIVATE hetra_backends hetra_numerics LIBSVM::svm OpenMP::OpenMP_CXX)
set_source_files_properties(core/context.cpp PROPERTIES COMPILE_DEFINITIONS HETRA_VERSION="${PROJECT_VERSION}")

find_package(nlohmann_json REQUIRED)
add_subdirectory(io)
add_subdirectory(onnx_runner)
add_subdirectory(jobs)
if(HETRA_PYTHON)
  add_subdirectory(python)
endif()
if(SKBUILD)
  return()
endif()
add_subdirectory(cli)
add_subdirectory(c_api)
if(HETRA_HAVE_FORTRAN)
  add_subdirectory(fortran)
endif()
