// Prints the nanoseconds that an 8-byte message takes, one way, with and without the library of
// --watch. Short turns of each alternate in one run, so that both have the same CPUs and caches.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kTrips = 1000 };

struct Way {
  __typeof__(MPI_Send)* send;
  __typeof__(MPI_Recv)* receive;
  double* times;
};

static double time_turn(const struct Way* way, int rank) {
  double message = 0;
  const double began = MPI_Wtime();
  for (int trip = 0; trip < kTrips; ++trip) {
    if (rank == 0) way->send(&message, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    way->receive(&message, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) way->send(&message, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
  return (MPI_Wtime() - began) * 1e9 / (2 * kTrips);
}

static int compare(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) -
         (*(const double*)left < *(const double*)right);
}

static double median(double* values, int count) {
  qsort(values, count, sizeof *values, compare);
  return values[count / 2];
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int turns = atoi(argv[1]);
  // dlsym passes over the preloaded library.
  struct Way ways[] = {
      {dlsym(RTLD_NEXT, "MPI_Send"), dlsym(RTLD_NEXT, "MPI_Recv"), calloc(turns, sizeof(double))},
      {MPI_Send, MPI_Recv, calloc(turns, sizeof(double))}};
  if (ways[0].send == ways[1].send) {
    fputs("ping_pong: the calls are not watched\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  for (int turn = 0; turn < 2 * turns; ++turn) {
    const struct Way* way = &ways[(turn + turn / 2) % 2];
    way->times[turn / 2] = time_turn(way, rank);
  }
  if (rank == 0) printf("%f %f\n", median(ways[0].times, turns), median(ways[1].times, turns));
  return MPI_Finalize();
}
