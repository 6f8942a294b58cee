/* Non-blocking calls, time limits, threads and forks. The cases need at least four ranks. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "cases.h"

static uint32_t next(void) {
  return (rank + 1) % size;
}
static uint32_t previous(void) {
  return (rank + size - 1) % size;
}

static int is_readable(int fd, int milliseconds) {
  struct pollfd wanted = {fd, POLLIN, 0};
  return poll(&wanted, 1, milliseconds) == 1;
}

static void out_of_order(void) {
  convene_request_t *first, *second;
  const void* value;
  OK(convene_get_nb(client, next(), "first", &first));
  OK(convene_get_nb(client, next(), "second", &second));
  announce("second");
  CHECK(gives(second, "second"));
  FAILS(convene_wait(first, 0), TIMEOUT);
  FAILS(convene_request_value(first, &value, NULL), TIMEOUT);
  OK(fence(0));
  announce("first");
  CHECK(gives(first, "first"));
  convene_request_free(first);
  convene_request_free(second);
}

static void descriptor(void) {
  const int fd = convene_fd(client);
  convene_request_t* request;
  OK(convene_get_nb(client, next(), "a", &request));
  OK(fence(0));
  CHECK(fd >= 0 && !is_readable(fd, 0));
  OK(fence(0));
  announce("a");
  do CHECK(is_readable(fd, -1));
  while (convene_wait(request, 0) == CONVENE_ERR_TIMEOUT);
  CHECK(gives(request, "a") && !is_readable(fd, 0));
  convene_request_free(request);

  /* Another call reads this request's reply. */
  OK(convene_get_nb(client, next(), "b", &request));
  announce("b");
  CHECK(has(next(), "b", "b"));
  OK(fence(0));
  CHECK(is_readable(fd, 0) && gives(request, "b") && !is_readable(fd, 0));
  convene_request_free(request);

  /* This one needs no reply. */
  OK(put("c", "c"));
  OK(convene_get_nb(client, rank, "c", &request));
  CHECK(is_readable(fd, 0));
  convene_request_free(request);
  CHECK(!is_readable(fd, 0));
}

static void abandoned(void) {
  convene_t* second;
  convene_request_t *freed, *outliving;
  OK(convene_get_nb(client, next(), "late", &freed));
  convene_request_free(freed);
  OK(convene_init(&second));
  OK(convene_get_nb(second, next(), "late", &outliving));
  OK(convene_finalize(second));
  FAILS(convene_wait(outliving, CONVENE_FOREVER), INVALID);
  convene_request_free(outliving);
  OK(fence(0));
  announce("late");
  CHECK(has(next(), "late", "late"));
}

static void time_limits(void) {
  if (rank != 0) {
    OK(get(0, "timed out"));
    announce("late");
  } else {
    OK(convene_set_timeout(client, 30));
    FAILS(get(1, "late"), TIMEOUT);
    FAILS(get(size - 1, "late"), TIMEOUT);
    FAILS(fence(0), TIMEOUT);
    FAILS(fence(0), TIMEOUT);
    OK(convene_set_timeout(client, CONVENE_FOREVER));
    announce("timed out");
  }
  OK(fence(0)); /* on rank 0, still the first one */
  CHECK(has(size - 1, "late", "late"));
}

static void ignore(int number) {
  (void)number;
}

static void interrupted(void) {
  const struct sigaction action = {.sa_handler = ignore};
  const struct itimerval often = {{0, 1000}, {0, 1000}};
  CHECK(sigaction(SIGALRM, &action, NULL) == 0 && setitimer(ITIMER_REAL, &often, NULL) == 0);
  for (int i = 0; rank == 0 && i < 30; i++) pause();
  announce("key");
  CHECK(has(0, "key", "key"));
  OK(fence(CONVENE_COLLECT));
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
}

static void* await_last_key(void* unused) {
  CHECK(has(next(), "last", "last"));
  return unused;
}

static void* enter_fence(void* unused) {
  OK(fence(CONVENE_COLLECT));
  return unused;
}

static void* trade_keys(void* prefix) {
  for (unsigned i = 0; i < 40; i++) {
    announce(text(prefix, i));
    CHECK(has(previous(), text(prefix, i), text(prefix, i)));
  }
  return NULL;
}

/* The traders work while one thread is blocked in a get and, except on rank 0, one in a fence. */
static void threads(void) {
  char* prefixes[] = {"a", "b", "c", "d"};
  pthread_t getter, fencer, traders[4];
  pthread_create(&getter, NULL, await_last_key, NULL);
  if (rank != 0) pthread_create(&fencer, NULL, enter_fence, NULL);
  for (int i = 0; i < 4; i++) pthread_create(&traders[i], NULL, trade_keys, prefixes[i]);
  for (int i = 0; i < 4; i++) pthread_join(traders[i], NULL);
  if (rank == 0) pthread_create(&fencer, NULL, enter_fence, NULL);
  pthread_join(fencer, NULL);
  announce("last");
  pthread_join(getter, NULL);
}

static void forks(void) {
  convene_request_t* parents;
  pthread_t getter;
  OK(put("before", "before"));
  OK(fence(CONVENE_COLLECT));
  OK(convene_get_nb(client, next(), "last", &parents));
  pthread_create(&getter, NULL, await_last_key, NULL);
  OK(fence(0));
  for (unsigned i = 0; i < 3; i++) {
    const pid_t child = fork();
    if (child == 0) {
      FAILS(convene_wait(parents, CONVENE_FOREVER), INVALID);
      CHECK(has(next(), "before", "before"));
      announce(text("child", i));
      CHECK(has(previous(), text("child", i), text("child", i)));
      if (i == 1) OK(convene_finalize(client));
      _exit(0);
    }
    expect_success_of(child);
  }
  OK(fence(0));
  announce("last");
  CHECK(gives(parents, "last") && has(rank, "child-2", "child-2"));
  convene_request_free(parents);
  pthread_join(getter, NULL);
}

/* A segment cannot be received, so the daemon is asked instead. */
static void out_of_descriptors(void) {
  struct rlimit normal;
  OK(put("key", "old"));
  OK(fence(CONVENE_COLLECT));
  CHECK(has(next(), "key", "old"));
  OK(fence(0));
  const int lowest_free = dup(0);
  close(lowest_free);
  getrlimit(RLIMIT_NOFILE, &normal);
  CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest_free, normal.rlim_max}) == 0);
  OK(put("key", "new"));
  OK(fence(CONVENE_COLLECT));
  CHECK(has(next(), "key", "new"));
  FAILS(convene_fd(client), SYSTEM);
  setrlimit(RLIMIT_NOFILE, &normal);
}

int main(int argc, char** argv) {
  static const struct test_case cases[] = {
      CASE(out_of_order), CASE(descriptor),         CASE(abandoned),
      CASE(time_limits),  CASE(interrupted),        CASE(threads),
      CASE(forks),        CASE(out_of_descriptors), {0}};
  return run_case(cases, argv[argc - 1]);
}
