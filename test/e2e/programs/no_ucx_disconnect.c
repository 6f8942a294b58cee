// Preloaded into MPICH 4.0, which can hang in MPI_Finalize across hosts under any launcher: a rank
// that has closed its UCX endpoints stops serving the peers that are still closing theirs.
#include <stddef.h>

void* ucp_disconnect_nb(void* endpoint) {
  (void)endpoint;
  return NULL;
}
