/* Two groups of ranks work side by side through the C API. The last rank of all has a bad row. */
#include <hetra/hetra_mpi.h>
#include <math.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &half);

  hetra_context* context = NULL;
  hetra_summaries* summaries = NULL;
  hetra_fit* fit = NULL;
  hetra_context_create("threads=1", &context);
  hetra_context_set_mpi(context, half);
  hetra_summaries_create(0, 1, &summaries);
  const double rows[] = {1, rank, 1, rank + 2, 1, rank == size - 1 ? NAN : 9};
  const int64_t domains[] = {1, 2, 3};
  hetra_status status = hetra_context_agree(
      context, hetra_summaries_add(context, summaries, hetra_row_major(rows, 3, 2), domains));
  if (status == HETRA_OK) status = hetra_fit_create(context, summaries, "max-subgroups=1", &fit);
  if (status == HETRA_OK) {
    printf("%d: mean %.3f\n", rank, hetra_fit_centres(fit).data[0]);
  } else {
    printf("%d: %.42s\n", rank, hetra_message());
  }
  hetra_fit_destroy(fit);
  hetra_summaries_destroy(summaries);
  hetra_context_destroy(context);
  MPI_Finalize();
  return 0;
}
