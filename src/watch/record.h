// The file that a rank writes through a shared mapping and convene-inspect reads. The rank stores
// handles as it gets them, and leaves all looking up to the reader.
#pragma once

#include <stdint.h>

// Raise the last byte with each change to this file or to the order in functions.h.
#define WATCH_MAGIC UINT64_C(0x636e7677617401)

enum {
  kWatchThreads = 64,
  kWatchHistory = 32,
  kWatchAwaited = 32,
  kWatchRequestBits = 10,
  kWatchCommunicators = 256,
  kWatchRuns = 20,
  kWatchCollectives = 4,
  kWatchNameSize = 80,
};

struct WatchCall {
  uint64_t comm;
  uint32_t function;  // a WatchFunction
  int32_t peer;       // or the root
  int32_t tag;
  uint32_t number;    // of a collective on its communicator
  int32_t send_peer;  // of MPI_Sendrecv
  int32_t send_tag;
};

struct WatchThread {
  uint64_t calls;  // entries and exits, so odd inside a call; a poll adds 2 if it finds something
  uint64_t frame;  // where the call or poll is on the stack, or 0 outside
  uint32_t is_taken;
  uint32_t awaited_count;  // may be more than fit
  uint64_t padding[5];
  struct WatchCall history[kWatchHistory];  // the current call is at calls / 2
  uint64_t awaited[kWatchAwaited];          // the requests of a Wait or Test
};

struct WatchRequest {
  uint64_t handle;
  struct WatchCall call;
};

struct WatchRun {
  int32_t first;
  int32_t stride;
  uint32_t count;
};

struct WatchCollective {
  uint32_t function;
  int32_t root;
};

struct WatchCommunicator {
  uint64_t handle;  // stays when the communicator is freed, so that searches go on past it
  uint64_t id;      // the same on all members; 0 once it is freed
  uint32_t collectives;
  uint32_t children;
  uint32_t run_count;  // 0 if the members do not fit
  struct WatchCollective latest[kWatchCollectives];
  struct WatchRun members[kWatchRuns];  // as ranks of MPI_COMM_WORLD
  char name[kWatchNameSize];
};

struct WatchFile {
  uint64_t magic;
  uint64_t world;
  uint64_t null_request;
  // A send that is over at once gets a shared request, whose handle has these bits.
  uint64_t done_mask;
  uint64_t done_bits;
  int32_t any_source;
  uint32_t thread_count;  // that were ever in use at once
  uint64_t padding[2];
  struct WatchThread threads[kWatchThreads];
  struct WatchRequest requests[1 << kWatchRequestBits];  // a newer one replaces an older
  struct WatchCommunicator communicators[kWatchCommunicators];
};

static inline uint32_t watch_hash(uint64_t handle) {
  return (uint32_t)(handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - kWatchRequestBits));
}
