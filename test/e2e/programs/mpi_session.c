// MPI 4's sessions: a communicator of all ranks and one of every other rank, without MPI_Init.
#include <mpi.h>
#include <stdio.h>

static int sum_over(MPI_Group group, const char* tag, int value) {
  MPI_Comm communicator;
  int sum;
  MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &communicator);
  MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, communicator);
  MPI_Comm_free(&communicator);
  return sum;
}

int main(void) {
  MPI_Session session;
  MPI_Group all, half;
  int rank, size;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_rank(all, &rank);
  MPI_Group_size(all, &size);
  int range[][3] = {{rank % 2, size - 1, 2}};
  MPI_Group_range_incl(all, 1, range, &half);
  const int total = sum_over(all, "all", rank);
  printf("%d: %d, %d\n", rank, total, sum_over(half, rank % 2 ? "odd" : "even", rank));
  MPI_Group_free(&half);
  MPI_Group_free(&all);
  MPI_Session_finalize(&session);
  return 0;
}
