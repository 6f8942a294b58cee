// Preloaded, this lets another launcher bind ranks to the 16 CPUs of made-up hardware. A process's
// affinity is kept in the file $MADE_UP_CPUS/PID, where it outlasts an exec.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_affinity(pid_t pid, int flags) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%d", getenv("MADE_UP_CPUS"), pid != 0 ? pid : getpid());
  return open(path, flags | O_CLOEXEC, 0600);
}

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t* cpus) {
  const int fd = open_affinity(pid, O_WRONLY | O_CREAT | O_TRUNC);
  const ssize_t written = write(fd, cpus, size);
  close(fd);
  return written < 0 ? -1 : 0;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t* cpus) {
  memset(cpus, 0, size);
  const int fd = open_affinity(pid, O_RDONLY);
  if (read(fd, cpus, size) <= 0) memset(cpus, 0xff, 2);
  close(fd);
  return 0;
}
