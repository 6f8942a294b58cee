// A program without MPI, which would use it if it were there.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Initialized(int*) __attribute__((weak));

int main(void) {
  const int has_mpi = MPI_Initialized || dlsym(RTLD_DEFAULT, "MPI_Init") ||
                      dlsym(RTLD_NEXT, "PMPI_Init") || dlsym(dlopen(NULL, RTLD_NOW), "MPI_Send");
  puts(has_mpi ? "parallel" : "serial");
  return 0;
}
