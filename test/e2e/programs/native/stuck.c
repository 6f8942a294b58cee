/* Jobs that hang. Each rank first prints "ready RANK PID". */
#include "cases.h"

/* The last rank sleeps while the others are in a fence. */
static void straggler(void) {
  OK(put("address", text("port", rank)));
  OK(put_in(CONVENE_LOCAL, "odd\033[2Jkey", "odd\033[2Jvalue\xff"));
  OK(convene_commit(client));
  if (rank == size - 1) pause();
  OK(fence(0));
}

static void key_cycle(void) {
  if (rank != 0 && rank != size - 1) pause();
  OK(get(size - 1 - rank, "never"));
}

static void different_fences(void) {
  const uint32_t ends[] = {0, size - 1};
  OK(convene_fence(client, ends, rank == 0 ? 2 : 0, 0));
}

static void unpublished(void) {
  const void* value;
  OK(convene_lookup(client, "port", CONVENE_FOREVER, &value, NULL));
}

int main(int argc, char** argv) {
  static const struct test_case cases[] = {
      CASE(straggler), CASE(key_cycle), CASE(different_fences), CASE(unpublished), {0}};
  printf("ready %s %d\n", getenv("CONVENE_RANK"), getpid());
  fflush(stdout);
  return run_case(cases, argv[argc - 1]);
}
