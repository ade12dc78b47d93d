# Programs that the tests in ../cli run. eigen_user.cpp is also built there, against the installed package.
add_executable(hetra_test_eigen_user eigen_user.cpp)
target_link_libraries(hetra_test_eigen_user PRIVATE hetra::hetra Eigen3::Eigen)
set_target_properties(hetra_test_eigen_user PROPERTIES EXCLUDE_FROM_ALL ON)

if(HETRA_HAVE_MPI)
  find_package(MPI QUIET)
  add_executable(hetra_test_halves halves.c)
  target_link_libraries(hetra_test_halves PRIVATE hetra::c_mpi MPI::MPI_C)
  if(HETRA_HAVE_FORTRAN AND MPI_Fortran_HAVE_F08_MODULE)
    add_executable(hetra_test_sections sections.f90)
    target_link_libraries(hetra_test_sections PRIVATE hetra::fortran_mpi MPI::MPI_Fortran)
  endif()
endif()
