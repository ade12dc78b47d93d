#include "hetra/mpi.hpp"

#include "frontends/c/support.hpp"
#include "hetra/hetra_mpi.h"

using namespace hetra::c;

hetra_status hetra_context_set_mpi(hetra_context* context, MPI_Comm communicator) {
  return guarded(
      [&] { present(context, "the context")->change().communicator = hetra::over_mpi(communicator); });
}

hetra_status hetra_context_set_mpi_fortran(hetra_context* context, MPI_Fint communicator) {
  return hetra_context_set_mpi(context, MPI_Comm_f2c(communicator));
}
