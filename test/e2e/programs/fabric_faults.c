/* Preloaded into the ranks of `convene fabric`, for faults that a network rule cannot make. */
#define _GNU_SOURCE
#include <convene/fabric.h>
#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int is_named_by(const char* variable) {
  const char* named = getenv(variable);
  const char* own = getenv("CONVENE_RANK");
  return named != NULL && own != NULL && strcmp(named, own) == 0;
}

int convene_fabric_open(convene_t* client, const convene_fabric_options_t* options,
                        convene_fabric_t** fabric) {
  while (is_named_by("HANGING_RANK")) pause();
  return REAL(convene_fabric_open)(client, options, fabric);
}

/* What that rank puts to rank 0 loses its last byte. */
int convene_fabric_put(convene_fabric_t* fabric, convene_peer_t peer, const char* region,
                       uint64_t offset, const convene_buffer_t* pieces, size_t count,
                       convene_op_t** op) {
  convene_buffer_t piece = pieces[0];
  if (peer == 0 && is_named_by("CORRUPTING_RANK")) --piece.size;
  return REAL(convene_fabric_put)(fabric, peer, region, offset, &piece, count, op);
}

/* That rank seems to have the RDMA devices that a directory lists. */
DIR* opendir(const char* path) {
  const int is_faked = strcmp(path, "/sys/class/infiniband") == 0 && is_named_by("RDMA_RANK");
  return REAL(opendir)(is_faked ? getenv("RDMA_DEVICES") : path);
}
