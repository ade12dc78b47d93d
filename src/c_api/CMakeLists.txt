hetra_layer(c_api)
hetra_add_library(hetra_c c EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
hetra_unite(hetra_c c_api context.cpp diffs.cpp market.cpp results.cpp spec.cpp tables.cpp)
target_link_libraries(hetra_c PRIVATE hetra_see_c_api hetra_jobs)

if(HETRA_HAVE_MPI)
  hetra_add_library(hetra_c_mpi c_mpi mpi.cpp EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # Its users link MPI for their own language.
  target_link_libraries(hetra_c_mpi PUBLIC hetra::c PRIVATE hetra_see_c_api hetra::hetra MPI::MPI_CXX)
endif()
