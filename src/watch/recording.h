// The process's record, and each thread's place in it.
#pragma once

#include "watch/record.h"

// NULL unless this process is watched.
extern struct WatchFile* watch_file __attribute__((visibility("hidden")));

// Until a thread has a place, this is one that seems to be inside a call. So a single comparison
// tells whether a call is to be recorded.
extern __thread struct WatchThread* watch_thread __attribute__((tls_model("initial-exec")));

// Makes the file that CONVENE_WATCH names. If that fails, the program runs unwatched.
void start_recording(void);

// Gives the calling thread a place, if it has none and one is free.
void place_thread(void);
