// Prints the rank, and how many ranks Open MPI believes to share its hardware thread.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank, sharing;
  MPI_Comm neighbours;

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_HWTHREAD, 0, MPI_INFO_NULL, &neighbours);
  MPI_Comm_size(neighbours, &sharing);
  printf("%d %d\n", rank, sharing);
  return MPI_Finalize();
}
