find_package(Python REQUIRED COMPONENTS Interpreter)

foreach(topic benchmarks bootstrap checking consortium diffs distributions embed estimators families fit_each formats frames gpu hazards inference krylov lme4 manual market model_files options page
              parquet predictor results
              serial_correlation serving sharing sharing_audit sharing_diffs sites slow_clients statistics_files stopping tests_and_means wheel workbooks)
  add_test(NAME python_${topic} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(python_${topic} PROPERTIES ENVIRONMENT
    "HETRA_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=1;MPLBACKEND=agg")
endforeach()
set_property(TEST python_wheel APPEND PROPERTY ENVIRONMENT
  "CXX=${CMAKE_CXX_COMPILER};CMAKE_ARGS=-DHETRA_WARNINGS_AS_ERRORS=${HETRA_WARNINGS_AS_ERRORS}")
