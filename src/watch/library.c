#include "watch/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The constants of MPICH's binary interface, which MVAPICH, Intel MPI and Cray MPICH share.
enum {
  kMpichWorld = 0x44000000,
  kMpichSelf = 0x44000001,
  kMpichNullCommunicator = 0x04000000,
  kMpichNullRequest = 0x2c000000,
  kMpichBuiltIn = 0x40000000,
  kMpichAnySource = -2,
};
// Open MPI's handles in Fortran, which are fixed while those in C are addresses.
enum { kOpenWorld = 0, kOpenSelf = 1, kOpenNullCommunicator = 2, kOpenAnySource = -1 };

Word handle_mask = UINTPTR_MAX;
static bool is_open_mpi;
static Word world_handle, self_handle, null_handle;

struct LoadedObject {
  int to_skip;
  char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info* info, size_t size, void* data) {
  (void)size;
  struct LoadedObject* object = data;
  if (object->to_skip-- > 0) return 0;
  snprintf(object->path, sizeof object->path, "%s", info->dlpi_name);
  return 1;
}

// Python loads mpi4py, and with it MPI, where RTLD_NEXT does not look. The handle that has the name
// stays open, so that the address stays good.
static void* find_in_local_objects(const char* name) {
  // dlopen inside dl_iterate_phdr would take the loader's locks in the wrong order.
  for (int index = 1;; ++index) {
    struct LoadedObject object = {.to_skip = index};
    if (dl_iterate_phdr(copy_path, &object) == 0) return NULL;
    void* handle = dlopen(object.path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == NULL) continue;
    void* found = dlsym(handle, name);
    if (found != NULL) return found;
    dlclose(handle);
  }
}

void* find_next(const char* name) {
  void* found = dlsym(RTLD_NEXT, name);
  if (found != NULL) return found;
  found = find_in_local_objects(name);
  dlerror();  // or the program would take our failed searches for its own
  return found;
}

bool recognise_library(void) {
  int (*get_version)(char*, int*) = find_next("PMPI_Get_library_version");
  Dl_info owner;
  // A library's build for the standard ABI of MPI 5 has other handles than its own.
  if (!get_version || !dladdr(get_version, &owner) || strstr(owner.dli_fname, "libmpi_abi")) {
    return false;
  }
  is_open_mpi = find_next("ompi_mpi_comm_world") != NULL;
  if (is_open_mpi) return true;
  static char version[8192 + 1];  // MPICH's MPI_MAX_LIBRARY_VERSION_STRING
  int length;
  if (get_version(version, &length) != 0) return false;
  handle_mask = UINT32_MAX;
  return strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel");
}

static void describe_open_mpi(struct WatchFile* file) {
  Word (*communicator)(int) = find_next("PMPI_Comm_f2c");
  Word (*request)(int) = find_next("PMPI_Request_f2c");
  world_handle = communicator(kOpenWorld);
  self_handle = communicator(kOpenSelf);
  null_handle = communicator(kOpenNullCommunicator);
  file->null_request = request(0);
  file->done_mask = UINT64_MAX;
  file->done_bits = (Word)find_next("ompi_request_empty");
  file->any_source = kOpenAnySource;
}

static void describe_mpich(struct WatchFile* file) {
  world_handle = kMpichWorld;
  self_handle = kMpichSelf;
  null_handle = kMpichNullCommunicator;
  file->null_request = kMpichNullRequest;
  file->done_mask = 3U << 30;
  file->done_bits = kMpichBuiltIn;
  file->any_source = kMpichAnySource;
}

static struct {
  int (*of)(Word comm, Word* group);
  int (*size)(Word group, int* size);
  int (*translate)(Word from, int count, const int* ranks, Word to, int* translated);
  int (*free)(Word* group);
} groups;

void describe_library(struct WatchFile* file) {
  (is_open_mpi ? describe_open_mpi : describe_mpich)(file);
  file->world = world_handle;
  groups.of = find_next("PMPI_Comm_group");
  groups.size = find_next("PMPI_Group_size");
  groups.translate = find_next("PMPI_Group_translate_ranks");
  groups.free = find_next("PMPI_Group_free");
}

Word self_communicator(void) {
  return self_handle;
}

bool is_null_communicator(Word comm) {
  return comm == null_handle;
}

static int* translate_to_world(Word group, int count) {
  Word world;
  int* ranks = calloc(2 * (size_t)count, sizeof *ranks);
  if (ranks == NULL || groups.of(world_handle, &world) != 0) {
    free(ranks);
    return NULL;
  }
  for (int rank = 0; rank < count; ++rank) ranks[rank] = ranks[count + rank] = rank;
  // Open MPI's translation takes time by the square of the size, so the world is spared it.
  const Word to = handle_at((Word)&world, 0);
  if (group != to && groups.translate(group, count, ranks + count, to, ranks) != 0) {
    free(ranks);
    ranks = NULL;
  }
  groups.free(&world);
  return ranks;
}

int* world_ranks_of(Word comm, int* count) {
  Word stored;
  if (groups.of(comm, &stored) != 0) return NULL;
  const Word group = handle_at((Word)&stored, 0);
  int* ranks = groups.size(group, count) == 0 ? translate_to_world(group, *count) : NULL;
  groups.free(&stored);
  return ranks;
}
