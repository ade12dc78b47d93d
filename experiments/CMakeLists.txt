find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
hetra_find_plain_library(LIBSVM::svm svm.h svm)

set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cpp)
add_custom_target(hetra_commit BYPRODUCTS ${commit_source}
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_source}
          -P ${PROJECT_SOURCE_DIR}/cmake/RecordCommit.cmake)

add_library(hetra_runner STATIC runner/program.cpp runner/results.cpp runner/run.cpp ${commit_source})
add_dependencies(hetra_runner hetra_commit)
target_include_directories(hetra_runner PUBLIC .)
target_link_libraries(hetra_runner PUBLIC hetra::io hetra_see_support fmt::fmt PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(hetra_runner PRIVATE ${HETRA_QUICK_COMPILE})

# Apart, so that tests can reach them.
add_library(hetra_protocols STATIC)
hetra_unite(hetra_protocols diffs_protocols
  diffs/fusion.cpp
  diffs/holdouts.cpp
  diffs/methods.cpp
  diffs/problem.cpp
  diffs/real_data.cpp
  diffs/recovery.cpp
  diffs/synthetic.cpp)
hetra_unite(hetra_protocols learnware_protocols
  learnware/contenders.cpp
  learnware/platt.cpp
  learnware/protocol.cpp
  learnware/scenarios.cpp
  learnware/toy.cpp)
target_link_libraries(hetra_protocols PUBLIC hetra_runner hetra_eigen PRIVATE LIBSVM::svm)

function(hetra_add_experiment name)
  add_executable(hetra_${name} ${ARGN})
  target_link_libraries(hetra_${name} PRIVATE hetra_protocols)
  target_compile_options(hetra_${name} PRIVATE ${HETRA_QUICK_COMPILE})
endfunction()

hetra_add_experiment(diffs_paper diffs/paper.cpp)
hetra_add_experiment(diffs_scale diffs/scale.cpp)
target_link_libraries(hetra_diffs_scale PRIVATE CLI11::CLI11)
hetra_add_experiment(learnware_paper learnware/paper.cpp)
hetra_add_experiment(market_trials learnware/market_trials.cpp learnware/market_scale.cpp)
