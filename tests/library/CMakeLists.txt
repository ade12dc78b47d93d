find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)

add_executable(hetra_library_tests ${PROJECT_SOURCE_DIR}/src/mixed/formula/terms.cpp)
hetra_unite(hetra_library_tests diffs_tests
  baselines_test.cpp diffs_test.cpp mixture_test.cpp prediction_test.cpp references_test.cpp solver_test.cpp)
hetra_unite(hetra_library_tests learnware_tests
  market_test.cpp models_test.cpp privacy_test.cpp reuse_test.cpp hazards_test.cpp spec_test.cpp subspace_test.cpp svm_test.cpp)
hetra_unite(hetra_library_tests other_tests
  batch_test.cpp c_api_test.cpp convergence_test.cpp core_test.cpp files_test.cpp guest_test.cpp properties_test.cpp
  records_test.cpp seeds_test.cpp table_reader_test.cpp threads_test.cpp)
target_link_libraries(hetra_library_tests PRIVATE
  hetra::c hetra::io hetra_backends hetra_device_choice hetra_numerics hetra_protocols hetra_see_learnware hetra_see_files hetra_see_tables hetra_see_formula LIBSVM::svm nlohmann_json::nlohmann_json rapidcheck
  OpenMP::OpenMP_CXX GTest::gmock_main)
# The library does not export its splitter.
target_sources(hetra_library_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/tables/sources/records.cpp)
# Only in this file, so that the compiler's cache serves the others in any clone.
target_sources(hetra_library_tests PRIVATE paths.cpp)
set_source_files_properties(paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "HETRA_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";HETRA_MODULE_DIR=\"${HETRA_MODULE_DIR}\";HETRA_CUDA_ON_HOST=\"$<TARGET_FILE:hetra_cuda_on_host>\"")
if(NOT HETRA_SANITIZE)
  add_dependencies(hetra_library_tests hetra_cuda_on_host)
endif()
gtest_discover_tests(hetra_library_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")

add_test(NAME example_diffs COMMAND hetra_example_diffs)
set_tests_properties(example_diffs PROPERTIES PASS_REGULAR_EXPRESSION "^3 subgroups")
add_test(NAME example_market COMMAND hetra_example_market)
set_tests_properties(example_market PROPERTIES PASS_REGULAR_EXPRESSION "^long rods predicts 1[3-6]\\.")
add_test(NAME example_sensors COMMAND hetra_example_sensors)
set_tests_properties(example_sensors PROPERTIES PASS_REGULAR_EXPRESSION "^gain 1.0\ngain 2.0\ncelsius adds 273.15")
if(HETRA_HAVE_FORTRAN)
  add_test(NAME example_rods COMMAND hetra_example_rods)
  set_tests_properties(example_rods PROPERTIES PASS_REGULAR_EXPRESSION "^40 rods cool by 0.10\n20 rods cool by 0.30")
endif()
