// The MPI library's own account of a fatal error must reach the user.
#include <mpi.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Send(&argc, 1, MPI_INT, 9999, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
