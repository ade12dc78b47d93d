# Sets HETRA_HAVE_MPI and HETRA_HAVE_FORTRAN.
include(ReportMissing)

set(HETRA_HAVE_MPI OFF)
set(HETRA_HAVE_FORTRAN OFF)
# The numerical library meets MPI only in a header, which its caller compiles.
if(HETRA_CORE_ONLY)
  return()
endif()

if(HETRA_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS C CXX)
  set(HETRA_HAVE_MPI ${MPI_FOUND})
endif()
if(NOT HETRA_HAVE_MPI)
  hetra_report_missing(HETRA_MPI "No MPI was found, so hetra-mpi cannot be built")
endif()

if(HETRA_FORTRAN)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
    set(HETRA_HAVE_FORTRAN ON)
    if(HETRA_HAVE_MPI)
      find_package(MPI QUIET COMPONENTS Fortran)
    endif()
  else()
    # So that one installed later is found.
    unset(CMAKE_Fortran_COMPILER CACHE)
    hetra_report_missing(HETRA_FORTRAN "No Fortran compiler was found, so the Fortran module cannot be built")
  endif()
endif()
