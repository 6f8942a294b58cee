/* Attributes, names, spawning and failures. */
#include "cases.h"
/* After the line above, which chooses libc's features. */
#include <poll.h>
#include <signal.h>

static const char* own_path;

static const char* attribute(uint32_t of, const char* name) {
  const char* value;
  OK(convene_attribute(client, of, name, &value));
  return value;
}

/* Rank 0 prints the whole map. */
static void attributes(void) {
  const char* names[] = {"host", "node_rank", "local_rank", "local_size", "local_peers", "appnum"};
  const char* value;
  uint32_t unused;
  CHECK(strcmp(attribute(0, "job"), getenv("CONVENE_JOB")) == 0 && number(0, "size") == size);
  FAILS(convene_attribute(client, 0, "colour", &value), NOT_FOUND);
  FAILS(convene_attribute(client, 0, "parent_job", &value), NOT_FOUND);
  FAILS(convene_attribute(client, size, "host", &value), INVALID);
  FAILS(convene_attribute_u32(client, 0, "host", &unused), INVALID);
  if (rank != 0) return;
  printf("%u hosts, %u programs\n", number(0, "node_count"), number(0, "program_count"));
  for (uint32_t peer = 0; peer < size; peer++) {
    for (int i = 0; i < 6; i++) printf("%s%c", attribute(peer, names[i]), i < 5 ? ' ' : '\n');
  }
}

static int looks_up(const char* name, const char* wanted) {
  const void* value;
  size_t length;
  return convene_lookup(client, name, CONVENE_FOREVER, &value, &length) == CONVENE_OK &&
         equals(value, length, wanted);
}

static void names(void) {
  static char too_long[64 * 1024 + 1];
  const void* value;
  FAILS(convene_lookup(client, "port", 0, &value, NULL), NOT_FOUND);
  if (size > 1) FAILS(convene_lookup(client, "port", 20, &value, NULL), TIMEOUT);
  FAILS(convene_publish(client, "port", too_long, sizeof too_long), LIMIT);
  OK(fence(0));
  if (rank == size - 1) OK(convene_publish(client, "port", "1234", 4));
  CHECK(looks_up("port", "1234"));
  FAILS(convene_publish(client, "port", "5", 1), EXISTS);
  OK(fence(0));
  if (rank == size - 1) OK(convene_unpublish(client, "port"));
  OK(fence(0));
  FAILS(convene_unpublish(client, "port"), NOT_FOUND);
  FAILS(convene_lookup(client, "port", 0, &value, NULL), NOT_FOUND);
}

static void spawned(void) {
  char directory[64], report[256];
  OK(fence(0));
  snprintf(report, sizeof report, "%s of %s: %u %s %s %s", attribute(0, "job"),
           attribute(0, "parent_job"), size, attribute(rank, "host"), getenv("GREETING"),
           getcwd(directory, sizeof directory));
  OK(convene_publish(client, text("child", rank), report, strlen(report)));
}

static void spawns(void) {
  if (rank != 0) return;
  const char* host = attribute(size - 1, "host");
  const char* argv[] = {own_path, "spawned", NULL};
  const char* env[] = {"GREETING=hello", NULL};
  convene_program_t program = {sizeof program, 2, argv, env, "/", host};
  const char* job;
  char wanted[256];
  OK(convene_spawn(client, &program, 1, &job));
  snprintf(wanted, sizeof wanted, "%s of %s: 2 %s hello /", job, attribute(0, "job"), host);
  CHECK(looks_up("child-0", wanted) && looks_up("child-1", wanted));

  program.hosts = "nowhere";
  FAILS(convene_spawn(client, &program, 1, &job), SPAWN);
  CHECK(strstr(convene_last_error(), "nowhere") != NULL);
  program.count = 0;
  FAILS(convene_spawn(client, &program, 1, &job), INVALID);
  program.count = 1;
  program.struct_size = 0;
  FAILS(convene_spawn(client, &program, 1, &job), INVALID);
  CHECK(job == NULL);
}

/* An array as a program has it that was built with a later header, and with an earlier one. */
static void spawns_with_other_headers(void) {
  const char* argv[] = {"true", NULL};
  struct {
    convene_program_t known;
    uint64_t added;
  } later[2] = {{{sizeof later[0], 1, argv}}, {{sizeof later[0], 1, argv}, 1}};
  FAILS(convene_spawn(client, &later[0].known, 2, NULL), INVALID);
  CHECK(strstr(convene_last_error(), "newer libconvene") != NULL);
  later[1].added = 0;
  OK(convene_spawn(client, &later[0].known, 2, NULL));
  const convene_program_t earlier = {offsetof(convene_program_t, hosts), 1, argv,
                                     .hosts = "nowhere"};
  OK(convene_spawn(client, &earlier, 1, NULL));
}

/* Under --keep-going. */
static void survives(void) {
  uint32_t survivors[64], dead[2] = {0, 0};
  size_t count;
  OK(convene_dead_ranks(client, NULL, 0, &count));
  CHECK(count == 0);
  OK(fence(0));
  if (rank == size - 1) _exit(3);
  FAILS(get(size - 1, "never"), RANK_GONE);
  FAILS(fence(0), RANK_GONE);
  do OK(convene_dead_ranks(client, dead, 2, &count));
  while (count == 0 && usleep(5000) == 0);
  CHECK(count == 1 && dead[0] == size - 1 && dead[1] == 0);
  for (uint32_t peer = 0; peer < size; peer++) survivors[peer] = peer;
  OK(convene_fence(client, survivors, size - 1, 0));
}

/* The last two ranks die one after the other, and the rest only poll. */
static void hears_of_deaths(void) {
  convene_request_t *first, *second, *never;
  OK(convene_dead_ranks_nb(client, 1, &first));
  OK(convene_dead_ranks_nb(client, 2, &second));
  OK(convene_dead_ranks_nb(client, size, &never));
  FAILS(convene_wait(never, CONVENE_FOREVER), NOT_FOUND);
  FAILS(convene_wait(first, 0), TIMEOUT);
  convene_request_free(never);
  OK(fence(0));
  if (rank == size - 1) usleep(100000), raise(SIGKILL);

  struct pollfd ready = {convene_fd(client), POLLIN};
  while (convene_wait(first, 0) == CONVENE_ERR_TIMEOUT) CHECK(poll(&ready, 1, -1) == 1);
  uint32_t dead[2];
  size_t count;
  OK(convene_dead_ranks(client, dead, 2, &count));
  CHECK(count == 1 && dead[0] == size - 1 && gives(first, "5"));
  FAILS(convene_wait(second, 0), TIMEOUT);
  OK(convene_fence(client, (const uint32_t[]){0, 1, 2, 3, 4}, 5, 0));
  if (rank == size - 2) usleep(100000), raise(SIGKILL);
  CHECK(gives(second, "4-5"));
  convene_request_free(first);
  convene_request_free(second);
}

static void aborts(void) {
  if (rank == size - 1) OK(convene_abort(client, 42, "the matrix is singular"));
  pause();
}

static void alone(void) {
  const char* argv[] = {"true", NULL};
  const convene_program_t program = {sizeof program, 1, argv};
  convene_request_t* request;
  size_t dead;
  CHECK(rank == 0 && size == 1 && number(0, "local_size") == 1 && number(0, "appnum") == 0);
  OK(put("key", "value"));
  OK(fence(CONVENE_COLLECT));
  CHECK(has(0, "key", "value"));
  FAILS(get(0, "other"), NOT_FOUND);
  OK(convene_fence_nb(client, NULL, 0, 0, &request));
  OK(convene_wait(request, 0));
  convene_request_free(request);
  CHECK(convene_fd(client) >= 0);
  CHECK(convene_dead_ranks(client, NULL, 0, &dead) == CONVENE_OK && dead == 0);
  OK(convene_dead_ranks_nb(client, 1, &request));
  FAILS(convene_wait(request, 0), NOT_FOUND);
  convene_request_free(request);
  FAILS(convene_spawn(client, &program, 1, NULL), SPAWN);
  names();
}

/* For a daemon that goes away: prints how each call fails. */
static int orphaned(void) {
  int status = convene_init(&client);
  if (status == CONVENE_OK) {
    printf("%s\n", convene_strerror(fence(0)));
    OK(put("key", "value"));
    status = convene_finalize(client);
  }
  printf("%s: %s\n", convene_strerror(status), convene_last_error());
  return 0;
}

int main(int argc, char** argv) {
  static const struct test_case cases[] = {CASE(attributes),
                                           CASE(names),
                                           CASE(spawns),
                                           CASE(spawned),
                                           CASE(aborts),
                                           CASE(survives),
                                           CASE(hears_of_deaths),
                                           CASE(alone),
                                           CASE(spawns_with_other_headers),
                                           {0}};
  own_path = argv[0];
  return strcmp(argv[argc - 1], "orphaned") == 0 ? orphaned() : run_case(cases, argv[argc - 1]);
}
