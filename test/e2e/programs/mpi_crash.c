// The last rank crashes in the way that the argument names.
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static sigjmp_buf recovery;

static void recover(int number) {
  siglongjmp(recovery, number);
}

static void store_result(volatile int* result) {
  *result = 1;
}

static int descend(int depth) {
  return depth < 0 ? 0 : descend(depth + 1) + 1;
}

int main(int argc, char** argv) {
  int rank, size;
  if (strcmp(argv[1], "handled") == 0) signal(SIGSEGV, recover);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == size - 1 && sigsetjmp(recovery, 1) == 0) {
    if (strcmp(argv[1], "abort") == 0) abort();
    if (strcmp(argv[1], "overflow") == 0) descend(0);
    void (*volatile callback)(void) = NULL;
    if (strcmp(argv[1], "callback") == 0) callback();
    store_result(NULL);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  puts("survived");
  return MPI_Finalize();
}
