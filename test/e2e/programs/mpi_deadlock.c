/* The last rank waits for a message that the others, in a barrier, never send. */
#include <mpi.h>
#include <stdio.h>

static void exchange_halo(int rank, int size) {
  int halo;
  if (rank == size - 1) MPI_Recv(&halo, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("ready %d\n", rank);
  fflush(stdout);
  exchange_halo(rank, size);
  return MPI_Finalize();
}
