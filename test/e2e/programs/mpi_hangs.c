// mpi_hangs CASE: the last rank is the odd one. Tests find lines here by the comments that end
// them.
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

// Named as Fortran would name a subroutine mpi_solve.
static void mpi_solve_(double seconds) {
  const double end = MPI_Wtime() + seconds;
  for (volatile int i = 0; i++ % 10000 != 0 || MPI_Wtime() < end;) {
  }
}

static void receive(void) {
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // receive
}

static void wait_for_all(void) {
  int value = 0;
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(&value, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, &request);
  MPI_Waitall(1, &request, &status);  // waitall
}

int main(int argc, char** argv) {
  int rank = 0, size = 0, provided = 0, one = 1, sum = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD);
  puts("ready");
  fflush(stdout);
  const int is_odd = rank == size - 1;

  // No counter, so that nothing on the stack tells one call from the next.
  while (strcmp(argv[1], "healthy") == 0)
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  while (strcmp(argv[1], "slow") == 0) {
    mpi_solve_(is_odd ? 0.25 : 0.01);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  if (is_odd && strcmp(argv[1], "receive") == 0) receive();
  if (is_odd && strcmp(argv[1], "waitall") == 0) wait_for_all();
  if (strcmp(argv[1], "thread") == 0) {
#pragma omp parallel num_threads(3)
    if (is_odd && omp_get_thread_num() == 1) receive();
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
