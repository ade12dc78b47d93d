find_package(CLI11 REQUIRED)

hetra_layer(frontends/cli)

# What both programs have.
add_library(hetra_commands STATIC)
hetra_unite(hetra_commands commands command.cpp common.cpp diffs_batches.cpp diffs_fit.cpp info.cpp output.cpp reference.cpp usage_errors.cpp spec.cpp)
hetra_unite(hetra_commands reports report/each_report.cpp report/figures.cpp report/fit_report.cpp report/page.cpp report/reuse_report.cpp)
target_link_libraries(hetra_commands PUBLIC hetra_see_cli hetra_jobs PRIVATE CLI11::CLI11)

function(hetra_add_program target name)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${name}-program)
  target_link_libraries(${target} PRIVATE hetra_commands)
  hetra_install(${target})
endfunction()

hetra_add_program(hetra_cli hetra)
hetra_unite(hetra_cli program audit.cpp diffs_means.cpp diffs_predict.cpp diffs_simulate.cpp diffs_summarise.cpp main.cpp market.cpp
  market_accounts.cpp market_serve.cpp reuse.cpp train.cpp)
target_link_libraries(hetra_cli PRIVATE hetra_server)

if(HETRA_HAVE_MPI)
  hetra_add_program(hetra_mpi_cli hetra-mpi mpi_main.cpp)
  target_link_libraries(hetra_mpi_cli PRIVATE MPI::MPI_CXX)
endif()
