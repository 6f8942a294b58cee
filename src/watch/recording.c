#include "watch/recording.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "watch/crash.h"
#include "watch/library.h"

static struct WatchThread unplaced = {.frame = UINT64_MAX};
static struct WatchThread refused = {.frame = UINT64_MAX};
static pthread_key_t thread_end;
static pthread_mutex_t places_lock = PTHREAD_MUTEX_INITIALIZER;

struct WatchFile* watch_file;
__thread struct WatchThread* watch_thread __attribute__((tls_model("initial-exec"))) = &unplaced;

// The count of calls stays for the next thread, so that the sum over all threads never falls.
static void leave_place(void* place) {
  struct WatchThread* thread = place;
  watch_thread = &refused;
  remove_signal_stack();
  if (watch_file == NULL) return;
  thread->frame = 0;
  __atomic_store_n(&thread->is_taken, 0, __ATOMIC_RELEASE);
}

void place_thread(void) {
  if (watch_thread != &unplaced || watch_file == NULL) return;
  watch_thread = &refused;
  pthread_mutex_lock(&places_lock);
  for (uint32_t index = 0; index < kWatchThreads && watch_thread == &refused; ++index) {
    if (__atomic_load_n(&watch_file->threads[index].is_taken, __ATOMIC_ACQUIRE)) continue;
    watch_thread = &watch_file->threads[index];
    watch_thread->is_taken = 1;
    if (index >= watch_file->thread_count) watch_file->thread_count = index + 1;
  }
  pthread_mutex_unlock(&places_lock);
  if (watch_thread == &refused) return;
  pthread_setspecific(thread_end, watch_thread);
  add_signal_stack();
}

static void stop_in_child(void) {
  watch_file = NULL;
  watch_thread = &refused;
}

// The mapping holds the lock, which keeps out a child that initialises MPI too. The space is taken
// now, since a store to a full tmpfs would be SIGBUS.
static struct WatchFile* map_file(const char* path) {
  const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (fd < 0) return NULL;
  void* file = MAP_FAILED;
  if (flock(fd, LOCK_EX | LOCK_NB) == 0 && posix_fallocate(fd, 0, sizeof(struct WatchFile)) == 0) {
    file = mmap(NULL, sizeof(struct WatchFile), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  }
  close(fd);
  return file == MAP_FAILED ? NULL : file;
}

void start_recording(void) {
  static bool has_tried;
  const char* path = getenv("CONVENE_WATCH");
  if (has_tried || path == NULL) return;
  has_tried = true;
  if (!recognise_library() || pthread_key_create(&thread_end, leave_place) != 0) return;
  struct WatchFile* file = map_file(path);
  if (file == NULL) return;
  memset(file, 0, sizeof *file);  // an earlier program of the same rank may have used it
  __atomic_store_n(&file->magic, WATCH_MAGIC, __ATOMIC_RELEASE);
  pthread_atfork(NULL, NULL, stop_in_child);
  prepare_for_crashes(path);
  watch_file = file;
}
