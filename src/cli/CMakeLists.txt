find_package(CLI11 REQUIRED)

add_executable(hetra_cli
  command.cpp
  common.cpp
  diffs_fit.cpp
  diffs_predict.cpp
  diffs_simulate.cpp
  fit_output.cpp
  info.cpp
  main.cpp
  market.cpp
  matching.cpp
  output.cpp
  reuse.cpp
  reuse_output.cpp
  spec.cpp
  train.cpp)
set_target_properties(hetra_cli PROPERTIES OUTPUT_NAME hetra)
target_include_directories(hetra_cli PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hetra_cli PRIVATE hetra::io CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# The work is in the libraries, so this favours compile time.
target_compile_options(hetra_cli PRIVATE $<$<CONFIG:Release>:-O1>)
