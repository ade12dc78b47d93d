/* Ranks for hetra's C API; link hetra::c_mpi. */
#ifndef HETRA_MPI_H
#define HETRA_MPI_H

#include <mpi.h>

#include "hetra/hetra.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. From now on, the context's collective calls share their work on a duplicate of the
 * communicator. */
HETRA_C_API hetra_status hetra_context_set_mpi(hetra_context* context, MPI_Comm communicator);
HETRA_C_API hetra_status hetra_context_set_mpi_fortran(hetra_context* context, MPI_Fint communicator);

#ifdef __cplusplus
}
#endif

#endif
