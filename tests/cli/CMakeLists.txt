find_program(HETRA_PYTEST NAMES pytest-3 pytest)
# scripts/gpu-check must build where nothing can be installed.
if(NOT HETRA_PYTEST AND NOT DEFINED ENV{CI})
  message(NOTICE "Without pytest, the programs' tests are left out")
  return()
endif()

foreach(topic barriers combinations cuda diffs experiments formulas fortran_interfaces general gpu_faults gpu_guest hard_data layers learnware
              lean_build limits long_inputs machine_code market mpi notation outputs package prediction predictor preparation r real_models
              reports stored_work spellings summaries tables totals targets time units)
  add_test(NAME cli_${topic} COMMAND ${HETRA_PYTEST} -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(cli_${topic} PROPERTIES ENVIRONMENT
    "HETRA_BUILD=${PROJECT_BINARY_DIR};HETRA_CUDA_ON_HOST=$<TARGET_FILE:hetra_cuda_on_host>;PYTHONDONTWRITEBYTECODE=1")
endforeach()
# The longest start first, so that none is left running alone at the end.
set_tests_properties(cli_lean_build cli_mpi cli_package cli_experiments PROPERTIES COST 300)
