hetra_layer(frontends/c)
hetra_add_library(hetra_c c EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
hetra_unite(hetra_c c_api batches.cpp context.cpp diffs.cpp fit_handle.cpp inference.cpp market.cpp results.cpp spec.cpp tables.cpp)
hetra_build_from(hetra_c hetra_see_c hetra_jobs)
target_link_libraries(hetra_c PRIVATE hetra::io)

if(HETRA_HAVE_MPI)
  hetra_add_library(hetra_c_mpi c_mpi mpi.cpp EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # For an installed hetra, hetraConfig.cmake finds MPI in a language that its user has.
  target_link_libraries(hetra_c_mpi PUBLIC hetra::c $<BUILD_INTERFACE:MPI::MPI_C>
    PRIVATE $<BUILD_INTERFACE:hetra_see_c> hetra::hetra $<BUILD_INTERFACE:MPI::MPI_CXX>)
endif()
