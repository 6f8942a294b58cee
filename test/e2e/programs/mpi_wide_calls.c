// Uses calls with many arguments and many kinds of communicator, checks their results, and then
// hangs: rank 0 waits on a communicator in which the ranks have other numbers.
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank, other = -1, both[2] = {0, 0};
  const int counts[] = {1, 1}, places[] = {0, 1};
  MPI_Comm copy, reversed, none;
  MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = 0; round < 300; ++round) {  // more than the record has room for at once
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_free(&copy);
  }
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, 0, &none);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  MPI_Comm_idup(reversed, &copy, &requests[0]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Sendrecv(&rank, 1, MPI_INT, rank, 1, &other, 1, MPI_INT, rank, 1, copy, MPI_STATUS_IGNORE);
  MPI_Iallgatherv(&rank, 1, MPI_INT, both, counts, places, MPI_INT, copy, &requests[0]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  assert(other == 1 - rank && both[0] == 1 && both[1] == 0);
  puts("ready");
  fflush(stdout);
  if (rank == 0) {
    MPI_Irecv(&both[0], 1, MPI_INT, MPI_PROC_NULL, 6, copy, &requests[0]);
    MPI_Irecv(&both[1], 1, MPI_INT, 0, 7, copy, &requests[2]);
    MPI_Status statuses[3];
    MPI_Waitall(3, requests, statuses);
  }
  MPI_Barrier(copy);
  return MPI_Finalize();
}
