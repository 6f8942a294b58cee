/* What the libconvene test programs share. `PROGRAM CASE` runs one case, and prints "ok". */
#pragma once

#define _GNU_SOURCE
#include <convene/convene.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static convene_t* client;
static uint32_t rank, size;

#define CHECK(condition)                                                         \
  do {                                                                           \
    if (!(condition)) {                                                          \
      fprintf(stderr, "rank %u, line %d: %s (%s)\n", rank, __LINE__, #condition, \
              convene_last_error());                                             \
      _exit(1);                                                                  \
    }                                                                            \
  } while (0)
#define OK(call) CHECK((call) == CONVENE_OK)
#define FAILS(call, status) CHECK((call) == CONVENE_ERR_##status)

/* "PREFIX-NUMBER", valid until this thread has made eight more. */
static inline const char* text(const char* prefix, unsigned number) {
  static _Thread_local char made[8][64];
  static _Thread_local unsigned count;
  char* next = made[count++ % 8];
  snprintf(next, sizeof made[0], "%s-%u", prefix, number);
  return next;
}

static inline int put_in(convene_scope_t scope, const char* key, const char* value) {
  return convene_put(client, scope, key, value, strlen(value));
}
static inline int put(const char* key, const char* value) {
  return put_in(CONVENE_GLOBAL, key, value);
}
static inline int fence(unsigned flags) {
  return convene_fence(client, NULL, 0, flags);
}
static inline int get(uint32_t owner, const char* key) {
  const void* value;
  return convene_get(client, owner, key, &value, NULL);
}
static inline int equals(const void* value, size_t length, const char* wanted) {
  return length == strlen(wanted) && memcmp(value, wanted, length) == 0;
}
static inline int has(uint32_t owner, const char* key, const char* wanted) {
  const void* value;
  size_t length;
  return convene_get(client, owner, key, &value, &length) == CONVENE_OK &&
         equals(value, length, wanted);
}
static inline int gives(convene_request_t* request, const char* wanted) {
  const void* value;
  size_t length;
  return convene_wait(request, CONVENE_FOREVER) == CONVENE_OK &&
         convene_request_value(request, &value, &length) == CONVENE_OK &&
         equals(value, length, wanted);
}
/* Commits a key that another rank waits for. */
static inline void announce(const char* key) {
  OK(put(key, key));
  OK(convene_commit(client));
}
static inline uint32_t number(uint32_t of, const char* name) {
  uint32_t value;
  OK(convene_attribute_u32(client, of, name, &value));
  return value;
}
static inline void expect_success_of(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

struct test_case {
  const char* name;
  void (*run)(void);
};
#define CASE(name) \
  { #name, name }

static inline int run_case(const struct test_case* cases, const char* name) {
  while (cases->name != NULL && strcmp(cases->name, name) != 0) cases++;
  CHECK(cases->name != NULL);
  OK(convene_init(&client));
  rank = convene_rank(client);
  size = convene_size(client);
  cases->run();
  OK(convene_finalize(client));
  puts("ok");
  return 0;
}
