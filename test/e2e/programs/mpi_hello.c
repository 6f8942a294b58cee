// mpi_hello [abort RANK CODE | wait]: checks a collective, and prints on each rank
// "rank 1 of 4 on node0 with 2 local, program 0". With `wait` it then sleeps until it is killed.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank, size, sum, local_size, *program, has_program;
  char host[64];
  MPI_Comm local;

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &has_program);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
  MPI_Comm_size(local, &local_size);
  MPI_Comm_free(&local);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (sum != size * (size - 1) / 2) return 1;

  gethostname(host, sizeof host);
  printf("rank %d of %d on %s with %d local, program %d\n", rank, size, host, local_size,
         has_program ? *program : -1);
  fflush(stdout);

  if (argc == 4 && strcmp(argv[1], "abort") == 0) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == atoi(argv[2])) MPI_Abort(MPI_COMM_WORLD, atoi(argv[3]));
  }
  while (argc > 1) pause();
  MPI_Finalize();
  return 0;
}
