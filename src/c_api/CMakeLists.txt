hetra_add_library(hetra_c c context.cpp diffs.cpp learnware.cpp EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(hetra_c PRIVATE hetra_jobs)

if(HETRA_HAVE_MPI)
  hetra_add_library(hetra_c_mpi c_mpi mpi.cpp EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # Its users link MPI for their own language.
  target_link_libraries(hetra_c_mpi PUBLIC hetra::c PRIVATE hetra::hetra MPI::MPI_CXX)
endif()
