/* An ordinary MPI program, with nothing of convene in it: it integrates 4 / (1 + x^2).
 *
 *   mpicc -o mpi_pi mpi_pi.c && convene run -n 4 ./mpi_pi
 */
#include <mpi.h>
#include <stdio.h>

enum { kSteps = 1000000 };

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  double share = 0;
  for (int step = rank; step < kSteps; step += size) {
    const double x = (step + 0.5) / kSteps;
    share += 4 / (1 + x * x) / kSteps;
  }

  double pi = 0;
  MPI_Reduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("pi is %.8f, by %d ranks\n", pi, size);
  MPI_Finalize();
  return 0;
}
