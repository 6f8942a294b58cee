// Its threads make the calls that fail or come back short when a debugger stops a thread.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static void check(int is_fine, const char* call) {
  if (is_fine) return;
  printf("%s was interrupted\n", call);
  exit(1);
}

static void* wait_for_events(void* timeout) {
  struct epoll_event event;
  const int events = epoll_create1(0);
  for (;;) check(epoll_wait(events, &event, 1, (int)(long)timeout) == 0, "epoll_wait");
}

static void* write_to_full_pipe(void* unused) {
  static char block[1 << 20];
  int ends[2];
  check(pipe(ends) == 0 && write(ends[1], block, sizeof block) == sizeof block, "write");
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, wait_for_events, (void*)-1L);
  pthread_create(&thread, NULL, wait_for_events, (void*)5L);
  pthread_create(&thread, NULL, write_to_full_pipe, NULL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  const struct timespec minute = {60, 0};
  check(sigtimedwait(&signals, NULL, &minute) < 0 && errno == EAGAIN, "sigtimedwait");
}
