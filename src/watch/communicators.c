#include "watch/communicators.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t mix(uint64_t id, uint64_t value) {
  id = (id ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
  return id ^ id >> 29;
}

static void set_runs(struct WatchCommunicator* entry, const int* ranks, int count) {
  for (int index = 0; index < count;) {
    if (entry->run_count == kWatchRuns) {
      entry->run_count = 0;
      return;
    }
    const int stride = index + 1 < count ? ranks[index + 1] - ranks[index] : 1;
    struct WatchRun run = {ranks[index++], stride, 1};
    for (; index < count && ranks[index] - ranks[index - 1] == stride; ++index) ++run.count;
    entry->members[entry->run_count++] = run;
  }
}

static bool set_members(struct WatchCommunicator* entry) {
  int count;
  int* ranks = world_ranks_of(entry->handle, &count);
  if (ranks == NULL) return false;
  for (int index = 0; index < count; ++index) entry->id = mix(entry->id, (uint32_t)ranks[index]);
  set_runs(entry, ranks, count);
  free(ranks);
  return true;
}

static bool is_in_use(uint64_t id) {
  for (int index = 0; index < kWatchCommunicators; ++index) {
    if (watch_file->communicators[index].id == id) return true;
  }
  return false;
}

// If the table is full, the communicator stays unknown.
static void insert(struct WatchCommunicator made) {
  pthread_mutex_lock(&table_lock);
  // MPI_Comm_create_group has no number on its parent, so only this tells two with the same members
  // apart. It also passes over 0, the id of a free place.
  for (int tries = 0; tries < kWatchCommunicators && is_in_use(made.id); ++tries) ++made.id;
  for (uint32_t step = 0; step < kWatchCommunicators; ++step) {
    struct WatchCommunicator* entry =
        &watch_file->communicators[(watch_hash(made.handle) + step) % kWatchCommunicators];
    if (entry->id != 0) continue;
    *entry = made;
    break;
  }
  pthread_mutex_unlock(&table_lock);
}

void add_first_communicators(void) {
  struct WatchCommunicator world = {.handle = watch_file->world, .name = "MPI_COMM_WORLD"};
  struct WatchCommunicator self = {.handle = self_communicator(), .id = 1, .name = "MPI_COMM_SELF"};
  if (set_members(&world)) insert(world);
  if (set_members(&self)) insert(self);
}

static const char* noun_for(enum WatchFunction function) {
  switch (function) {
    case kWatchMpiComm_split:
    case kWatchMpiComm_split_type:
      return "split";
    case kWatchMpiCart_create:
    case kWatchMpiCart_sub:
      return "grid";
    case kWatchMpiComm_create:
      return "group";
    default:
      return "graph";
  }
}

// "dup 2 of MPI_COMM_WORLD" is the second communicator that was made from it.
static void set_name(struct WatchCommunicator* made, struct WatchCommunicator* parent,
                     enum WatchKind kind, enum WatchFunction function) {
  if (kind == kWatchSubgroup) {
    snprintf(made->name, sizeof made->name, "a group of %.56s", parent->name);
  } else {
    snprintf(made->name, sizeof made->name, "%s %u of %.56s",
             kind == kWatchDuplicate ? "dup" : noun_for(function), ++parent->children,
             parent->name);
  }
}

void add_communicator(Word handle, Word parent_handle, enum WatchKind kind,
                      enum WatchFunction function) {
  forget_communicator(handle);  // its last user may have been freed inside another call
  struct WatchCommunicator* parent = find_communicator(parent_handle);
  if (parent == NULL) return;
  struct WatchCommunicator made = {
      .handle = handle, .id = mix(parent->id, kind == kWatchSubgroup ? 0 : parent->collectives)};
  set_name(&made, parent, kind, function);
  if (is_null_communicator(handle)) return;
  if (kind == kWatchDuplicate) {
    // That of MPI_Comm_idup may not be used yet, even to ask for its members.
    made.run_count = parent->run_count;
    memcpy(made.members, parent->members, sizeof made.members);
  } else if (!set_members(&made)) {
    return;
  }
  insert(made);
}

void forget_communicator(Word handle) {
  pthread_mutex_lock(&table_lock);
  struct WatchCommunicator* entry = find_communicator(handle);
  if (entry != NULL) entry->id = 0;
  pthread_mutex_unlock(&table_lock);
}

void rename_communicator(Word handle, const char* name) {
  struct WatchCommunicator* entry = find_communicator(handle);
  if (entry != NULL && name[0] != '\0') snprintf(entry->name, sizeof entry->name, "%s", name);
}
