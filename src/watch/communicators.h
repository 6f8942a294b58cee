// The record's table of communicators. All members work out the same id, without a message, from
// the parent's id, the number of the collective that made it, and the members.
#pragma once

#include <stddef.h>

#include "watch/functions.h"
#include "watch/library.h"
#include "watch/recording.h"

static inline struct WatchCommunicator* find_communicator(Word handle) {
  for (uint32_t step = 0; step < kWatchCommunicators; ++step) {
    struct WatchCommunicator* entry =
        &watch_file->communicators[(watch_hash(handle) + step) % kWatchCommunicators];
    if (entry->handle == 0) break;
    if (entry->handle == handle && entry->id != 0) return entry;
  }
  return NULL;
}

void add_first_communicators(void);
void add_communicator(Word handle, Word parent_handle, enum WatchKind kind,
                      enum WatchFunction function);
void forget_communicator(Word handle);
void rename_communicator(Word handle, const char* name);
