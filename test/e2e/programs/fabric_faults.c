/* Preloaded into the ranks of `convene fabric`, for two faults that a network rule cannot make. */
#define _GNU_SOURCE
#include <convene/fabric.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int is_named_by(const char* variable) {
  return getenv(variable) != NULL && strcmp(getenv(variable), getenv("CONVENE_RANK")) == 0;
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
