// Loaded into the warm Python process, to learn which variables compiled code reads while it is
// imported. What it has read then is fixed for every rank that is forked. See variables.py.
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

// A list of names has '=' before and after each one, since no name can hold that.
static char names_read[256 * 1024] = "=";
static size_t names_size = 1;
static bool has_lost_names;
static const char* forbidden_names = "";
static int verdict_fd = -1;
static atomic_bool is_recording = true;
static atomic_flag is_busy = ATOMIC_FLAG_INIT;

static bool lists(const char* names, const char* name, size_t length) {
  for (const char* at = strchr(names, '='); at != NULL; at = strchr(at + 1, '=')) {
    if (strncmp(at + 1, name, length) == 0 && at[length + 1] == '=') return true;
  }
  return false;
}

// The import must not go on, or it would act as a rank: it might join the job, or write its files.
static void give_up(const char* name) {
  dprintf(verdict_fd, "the import reads %s, which differs between ranks or attempts\n", name);
  kill(0, SIGKILL);
}

static void record(const char* name, size_t length) {
  if (lists(forbidden_names, name, length)) give_up(name);
  while (atomic_flag_test_and_set(&is_busy)) usleep(100);
  if (names_size + length + 2 > sizeof names_read) {
    has_lost_names = true;
  } else if (!lists(names_read, name, length)) {
    memcpy(names_read + names_size, name, length);
    names_size += length;
    names_read[names_size++] = '=';
  }
  atomic_flag_clear(&is_busy);
}

char* getenv(const char* name) {
  const size_t length = strlen(name);
  if (length == 0) return NULL;
  if (is_recording) record(name, length);
  for (char** entry = environ; entry != NULL && *entry != NULL; ++entry) {
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  }
  return NULL;
}

char* secure_getenv(const char* name) {
  return getauxval(AT_SECURE) != 0 ? NULL : getenv(name);
}

// From now on, to read one of `names` ends the process group, with the reason written to `fd`.
void convene_forbid_names(const char* names, int fd) {
  verdict_fd = fd;
  forbidden_names = names;
}

// Gives the names that have been read, or null if there were too many.
const char* convene_stop_recording(void) {
  is_recording = false;
  return has_lost_names ? NULL : names_read;
}
