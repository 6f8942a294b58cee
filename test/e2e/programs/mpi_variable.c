// mpi_variable NAME: links an MPI library, and prints a variable without starting that.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int started = 0;
  MPI_Initialized(&started);
  const char* value = argc > 1 ? getenv(argv[1]) : NULL;
  printf("[%s]\n", value ? value : "not set");
  return started;
}
