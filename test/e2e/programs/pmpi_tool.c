// A profiling tool, which reports each receive.
#include <mpi.h>
#include <stdio.h>

int MPI_Recv(void* buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status* status) {
  fprintf(stderr, "the tool saw tag %d\n", tag);
  return PMPI_Recv(buffer, count, type, source, tag, comm, status);
}
