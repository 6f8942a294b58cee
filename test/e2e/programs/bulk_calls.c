// Its threads spend their time inside large calls, which come back short if a debugger stops them.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

enum { kSize = 8 << 20 };
static char block[kSize];
static int ends[2];

static void check(ssize_t count, const char* call) {
  if (count == kSize) return;
  printf("%s came back with %zd\n", call, count);
  exit(1);
}

static void* drain(void* unused) {
  static char part[1 << 16];
  while (read(ends[0], part, sizeof part) > 0) {
  }
  return unused;
}

int main(void) {
  const int noise = open("/dev/urandom", O_RDONLY);
  pthread_t thread;
  if (pipe(ends) != 0 || pthread_create(&thread, NULL, drain, NULL) != 0) return 2;
  puts("ready");
  fflush(stdout);
  while (access("done", F_OK) != 0) {
    check(read(noise, block, kSize), "read");
    check(getrandom(block, kSize, 0), "getrandom");
    for (int i = 0; i < 8; ++i) check(write(ends[1], block, kSize), "write");
  }
}
