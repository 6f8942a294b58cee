/* Keys and fences. The cases need at least four ranks. */
#include "cases.h"

static const size_t kLargestValue = 16 << 20;

static void exchange(unsigned flags) {
  OK(put("key", text("value", rank)));
  OK(convene_put(client, CONVENE_GLOBAL, "empty", NULL, 0));
  OK(convene_put(client, CONVENE_GLOBAL, "binary", "a\0\xff", 3));
  CHECK(has(rank, "key", text("value", rank)));
  OK(fence(flags));
  for (uint32_t peer = 0; peer < size; peer++) {
    const void* value;
    size_t length;
    CHECK(has(peer, "key", text("value", peer)) && has(peer, "empty", ""));
    OK(convene_get(client, peer, "binary", &value, &length));
    CHECK(length == 3 && memcmp(value, "a\0\xff", 3) == 0 && (uintptr_t)value % 8 == 0);
  }
}
static void collected(void) {
  exchange(CONVENE_COLLECT);
}
static void fetched(void) {
  exchange(0);
}

/* What each rank of wire_cases.py does in the end. */
static void one_fence(void) {
  OK(put("key", text("value", rank)));
  OK(fence(CONVENE_COLLECT));
  CHECK(has(size - 1, "key", text("value", size - 1)));
}

static void scopes(void) {
  for (unsigned flags = 0; flags <= CONVENE_COLLECT; flags++) {
    OK(put_in(CONVENE_LOCAL, text("local", flags), "near"));
    OK(put_in(CONVENE_REMOTE, text("remote", flags), "far"));
    OK(fence(flags));
    for (uint32_t peer = 0; peer < size; peer++) {
      const int near = number(peer, "node_rank") == number(rank, "node_rank");
      CHECK(has(peer, text(near ? "local" : "remote", flags), near ? "near" : "far"));
      FAILS(get(peer, text(near ? "remote" : "local", flags)), SCOPE);
    }
  }
}

/* Every mix of collecting and not. */
static void puts_again(void) {
  const uint32_t peer = (rank + size / 2) % size;
  for (unsigned round = 0; round < 20; round++) {
    OK(put("key", text("round", round)));
    OK(fence(round % 5 < 3 ? CONVENE_COLLECT : 0));
    CHECK(has(peer, "key", text("round", round)) && has(rank, "key", text("round", round)));
    OK(fence(round % 2));
  }
}

static int count_segments(void) {
  char line[512];
  int count = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) count += strstr(line, "memfd:") != NULL;
  fclose(maps);
  return count;
}

/* Mappings stay bounded, though a value is lent from every segment. */
static void many_fences(void) {
  static const void* lent[400];
  if (rank != size - 1) return;
  OK(put("first", "kept"));
  for (unsigned round = 0; round < 400; round++) {
    OK(put("key", text("round", 100 + round)));
    OK(convene_fence(client, &rank, 1, CONVENE_COLLECT));
    OK(convene_get(client, rank, "key", &lent[round], NULL));
  }
  for (unsigned round = 0; round < 400; round++)
    CHECK(equals(lent[round], 9, text("round", 100 + round)));
  CHECK(has(rank, "first", "kept"));
  CHECK(count_segments() > 0 && count_segments() <= 256 + 32);
}

static void subsets(void) {
  uint32_t members[64];
  size_t count = 0;
  for (uint32_t peer = size; peer-- > 0;) {
    if (peer % 2 == rank % 2) members[count++] = peer;
  }
  /* The odd ranks' fence ends before the even ranks have entered theirs. */
  if (rank % 2 == 0) OK(get(1, "done"));
  OK(put("key", text("value", rank)));
  OK(convene_fence(client, members, count, CONVENE_COLLECT));
  for (size_t i = 0; i < count; i++) CHECK(has(members[i], "key", text("value", members[i])));
  announce("done");
  members[count] = rank;
  OK(convene_fence(client, members, count + 1, 0));
  OK(convene_fence(client, &rank, 1, 0));
}

/* Each rank is in a fence with either neighbour and in the whole job's, in differing orders. */
static void overlapping(void) {
  const uint32_t pairs[2][2] = {{rank, (rank + 1) % size}, {rank, (rank + size - 1) % size}};
  convene_request_t* requests[3];
  OK(put("key", text("value", rank)));
  for (uint32_t i = 0; i < 3; i++) {
    const uint32_t which = (i + rank) % 3;
    OK(convene_fence_nb(client, which < 2 ? pairs[which] : NULL, which < 2 ? 2 : 0, CONVENE_COLLECT,
                        &requests[i]));
  }
  for (int i = 3; i-- > 0;) {
    const void* value;
    OK(convene_wait(requests[i], CONVENE_FOREVER));
    FAILS(convene_request_value(requests[i], &value, NULL), INVALID);
    convene_request_free(requests[i]);
  }
  CHECK(has(pairs[0][1], "key", text("value", pairs[0][1])));
}

/* With no fence at all, a token goes round: each get waits for the commit before it. */
static void waits_for_commit(void) {
  if (rank > 0) CHECK(has(rank - 1, "token", text("token", rank - 1)));
  OK(put("token", text("token", rank)));
  OK(convene_commit(client));
  CHECK(has(size - 1, "token", text("token", size - 1)));
}

static void outlives_its_owner(void) {
  if (rank == size - 1) {
    OK(put("will", "testament")); /* finalizing commits it */
    return;
  }
  FAILS(get(size - 1, "never"), NOT_FOUND);
  CHECK(has(size - 1, "will", "testament"));
  FAILS(get(rank, "never"), NOT_FOUND);
}

/* Three of the largest values and many keys need several frames. */
static void large(void) {
  char* bytes = malloc(kLargestValue);
  memset(bytes, 'x', kLargestValue);
  for (unsigned i = 0; rank == 0 && i < 3; i++) {
    bytes[kLargestValue - 1] = (char)i;
    OK(convene_put(client, CONVENE_GLOBAL, text("large", i), bytes, kLargestValue));
  }
  for (unsigned i = 0; rank == 1 && i < 9000; i++) OK(put(text("key", i), text("value", i)));
  OK(fence(0));
  for (unsigned i = 0; rank == size - 1 && i < 3; i++) {
    const void* value;
    size_t length;
    bytes[kLargestValue - 1] = (char)i;
    OK(convene_get(client, 0, text("large", i), &value, &length));
    CHECK(length == kLargestValue && memcmp(value, bytes, length) == 0);
  }
  CHECK(has(1, "key-0", "value-0") && has(1, "key-8999", "value-8999"));
  free(bytes);
}

/* With 64 ranks, each one's share is the size of the largest value. */
static void quota(void) {
  if (rank == 0) {
    char* bytes = calloc(1, kLargestValue);
    const size_t fits = kLargestValue - strlen("big") - 64;
    FAILS(convene_put(client, CONVENE_GLOBAL, "big", bytes, fits + 1), LIMIT);
    CHECK(strstr(convene_last_error(), "16777216") != NULL);
    OK(convene_put(client, CONVENE_GLOBAL, "big", bytes, fits));
    OK(convene_commit(client));
    FAILS(put("key", "value"), LIMIT);
    OK(put("big", "small now"));
    free(bytes);
  }
  exchange(CONVENE_COLLECT);
}

static void bad_arguments(void) {
  char key[513] = {0};
  const uint32_t other = (rank + 1) % size;
  const uint32_t beyond[] = {rank, size};
  convene_request_t* request;
  memset(key, 'k', 512);
  FAILS(put(key, "value"), LIMIT);
  FAILS(get(0, key), LIMIT);
  FAILS(put("", "value"), INVALID);
  FAILS(put(NULL, "value"), INVALID);
  FAILS(put_in(0, "key", "value"), INVALID);
  FAILS(put_in(99, "key", "value"), INVALID);
  FAILS(convene_put(client, CONVENE_GLOBAL, "key", NULL, 1), INVALID);
  FAILS(convene_put(client, CONVENE_GLOBAL, "key", key, kLargestValue + 1), LIMIT);
  FAILS(get(size, "key"), INVALID);
  FAILS(convene_get(client, 0, "key", NULL, NULL), INVALID);
  FAILS(convene_get_nb(client, size, "key", &request), INVALID);
  CHECK(request == NULL);
  FAILS(fence(2), INVALID);
  FAILS(convene_fence(client, &other, 1, 0), INVALID);
  FAILS(convene_fence(client, beyond, 2, 0), INVALID);
  FAILS(convene_fence(client, NULL, 2, 0), INVALID);
  FAILS(convene_commit(NULL), INVALID);
  FAILS(convene_init(NULL), INVALID);
  FAILS(convene_finalize(NULL), INVALID);
  FAILS(convene_wait(NULL, 0), INVALID);
  convene_request_free(NULL);
  for (int status = CONVENE_ERR_SYSTEM; status <= CONVENE_OK; status++) {
    CHECK(strcmp(convene_strerror(status), convene_strerror(1)) != 0);
  }
  key[511] = '\0';
  OK(put(key, "longest"));
  OK(fence(CONVENE_COLLECT));
  CHECK(has(other, key, "longest"));
}

int main(int argc, char** argv) {
  static const struct test_case cases[] = {CASE(collected),
                                           CASE(fetched),
                                           CASE(scopes),
                                           CASE(puts_again),
                                           CASE(many_fences),
                                           CASE(subsets),
                                           CASE(overlapping),
                                           CASE(waits_for_commit),
                                           CASE(outlives_its_owner),
                                           CASE(large),
                                           CASE(quota),
                                           CASE(one_fence),
                                           CASE(bad_arguments),
                                           {0}};
  return run_case(cases, argv[argc - 1]);
}
