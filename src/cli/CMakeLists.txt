find_package(CLI11 REQUIRED)

# What both programs have.
add_library(hetra_commands STATIC command.cpp common.cpp diffs_fit.cpp info.cpp output.cpp spec.cpp)
target_link_libraries(hetra_commands PUBLIC hetra_jobs PRIVATE CLI11::CLI11)

function(hetra_add_program target name)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${name}-program)
  target_link_libraries(${target} PRIVATE hetra_commands)
  hetra_install(${target})
endfunction()

hetra_add_program(hetra_cli hetra
  diffs_predict.cpp diffs_simulate.cpp main.cpp market.cpp matching.cpp reuse.cpp train.cpp)

if(HETRA_HAVE_MPI)
  hetra_add_program(hetra_mpi_cli hetra-mpi mpi_main.cpp)
  target_link_libraries(hetra_mpi_cli PRIVATE MPI::MPI_CXX)
endif()
