find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)

add_executable(hetra_library_tests
  baselines_test.cpp
  core_test.cpp
  diffs_test.cpp
  files_test.cpp
  market_test.cpp
  mixture_test.cpp
  models_test.cpp
  prediction_test.cpp
  properties_test.cpp
  references_test.cpp
  reuse_test.cpp
  spec_test.cpp
  subspace_test.cpp
  svm_test.cpp
  table_reader_test.cpp)
target_link_libraries(hetra_library_tests PRIVATE
  hetra::io hetra_numerics hetra_protocols LIBSVM::svm nlohmann_json::nlohmann_json rapidcheck GTest::gmock_main)
target_compile_definitions(hetra_library_tests PRIVATE HETRA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
gtest_discover_tests(hetra_library_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")

add_test(NAME example_diffs COMMAND hetra_example_diffs)
set_tests_properties(example_diffs PROPERTIES PASS_REGULAR_EXPRESSION "^3 subgroups")
add_test(NAME example_market COMMAND hetra_example_market)
set_tests_properties(example_market PROPERTIES PASS_REGULAR_EXPRESSION "^long rods predicts 1[3-6]\\.")
