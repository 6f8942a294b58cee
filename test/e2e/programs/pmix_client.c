// pmix_client MODE: uses libpmix directly, checks the answers, and prints "RANK ok".
#include <pmix.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) REQUIRE((call) == PMIX_SUCCESS)

static pmix_proc_t self;
static unsigned size;
static char* program;
static const bool yes = true;

static pmix_proc_t proc(pmix_rank_t rank) {
  pmix_proc_t result = self;
  result.rank = rank;
  return result;
}

static pmix_info_t info(const char* key, const void* value, pmix_data_type_t type) {
  pmix_info_t result;
  PMIX_INFO_CONSTRUCT(&result);
  OK(PMIx_Info_load(&result, key, value, type));
  return result;
}

static pmix_value_t* get(pmix_rank_t rank, const char* key) {
  pmix_proc_t owner = proc(rank);
  pmix_value_t* value;
  return PMIx_Get(&owner, key, NULL, 0, &value) == PMIX_SUCCESS ? value : NULL;
}

static void put(const char* key, uint32_t number) {
  pmix_value_t value = {.type = PMIX_UINT32, .data.uint32 = number};
  OK(PMIx_Put(PMIX_GLOBAL, key, &value));
  OK(PMIx_Commit());
}

static void fence(void) {
  OK(PMIx_Fence(NULL, 0, NULL, 0));
}

// Fails unless the value has come already.
static pmix_value_t* collected(pmix_rank_t rank, const char* key) {
  pmix_proc_t owner = proc(rank);
  pmix_info_t immediate = info(PMIX_IMMEDIATE, &yes, PMIX_BOOL);
  pmix_value_t* value;
  OK(PMIx_Get(&owner, key, &immediate, 1, &value));
  return value;
}

static void describe(void) {
  printf("%u: local rank %u, peers %s, node %u, program %u, next on %s\n", self.rank,
         get(self.rank, PMIX_LOCAL_RANK)->data.uint16,
         get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS)->data.string,
         get(self.rank, PMIX_NODEID)->data.uint32, get(self.rank, PMIX_APPNUM)->data.uint32,
         get((self.rank + 1) % size, PMIX_HOSTNAME)->data.string);
}

static void locality(void) {
  pmix_value_t* value = get((self.rank + 1) % size, PMIX_LOCALITY_STRING);
  printf("%u: next is at %s\n", self.rank, value ? value->data.string : "nowhere");
}

// The even and the odd ranks fence apart, at the same time, several times.
static void subsets(void) {
  pmix_proc_t half[64];
  size_t count = 0;
  for (unsigned rank = self.rank % 2; rank < size; rank += 2) half[count++] = proc(rank);
  pmix_info_t collect = info(PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
  for (unsigned round = 0; round < 3 + self.rank % 2; round++) {
    char key[] = {'a' + round, 0};
    put(key, 100 * round + self.rank);
    OK(PMIx_Fence(half, count, &collect, 1));
    for (size_t i = 0; i < count; i++) {
      REQUIRE(collected(half[i].rank, key)->data.uint32 == 100 * round + half[i].rank);
    }
  }
}

// Too random to be compressed.
static void large(void) {
  static char bytes[40000];
  pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {bytes, sizeof bytes}};
  srand(self.rank + 1);
  for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = rand();
  OK(PMIx_Put(PMIX_GLOBAL, "large", &value));
  OK(PMIx_Commit());
  pmix_info_t collect = info(PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
  OK(PMIx_Fence(NULL, 0, &collect, 1));
  for (unsigned rank = 0; rank < size; rank++) {
    srand(rank + 1);
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = rand();
    pmix_byte_object_t got = collected(rank, "large")->data.bo;
    REQUIRE(got.size == sizeof bytes && memcmp(got.bytes, bytes, got.size) == 0);
  }
}

// One rank on each host. Nothing is collected, and the last rank starts late.
static void modex(void) {
  const pmix_rank_t next = (self.rank + 1) % size;
  put("early", self.rank);
  REQUIRE(get(next, "early")->data.uint32 == next);
  REQUIRE(get(next, "never") == NULL);
  fence();
  put("later", 7 + self.rank);
  fence();
  for (unsigned rank = 0; rank < size; rank++) REQUIRE(get(rank, "later")->data.uint32 == 7 + rank);
}

static pmix_status_t look_up(const char* key, bool wait, pmix_pdata_t* found) {
  pmix_info_t waiting = info(PMIX_WAIT, &yes, PMIX_BOOL);
  PMIX_PDATA_CONSTRUCT(found);
  PMIX_LOAD_KEY(found->key, key);
  return PMIx_Lookup(found, 1, &waiting, wait);
}

static void publish_until_read(const char* key) {
  const pmix_persistence_t once = PMIX_PERSIST_FIRST_READ;
  pmix_info_t entry[] = {info(key, "x", PMIX_STRING), info(PMIX_PERSISTENCE, &once, PMIX_PERSIST)};
  OK(PMIx_Publish(entry, 2));
}

static void take_once(const char* key) {
  pmix_pdata_t found;
  OK(look_up(key, true, &found));
  REQUIRE(look_up(key, false, &found) == PMIX_ERR_NOT_FOUND);
}

static void names(void) {
  const bool publishes = self.rank == 0, reads = self.rank == size - 1;
  const uint32_t number = 42;
  pmix_info_t lasting[] = {info("text", "a b", PMIX_STRING), info("number", &number, PMIX_UINT32)};
  pmix_pdata_t found;
  if (publishes) {
    OK(PMIx_Publish(lasting, 2));
    publish_until_read("brief");
    REQUIRE(PMIx_Publish(lasting, 1) == PMIX_ERR_DUPLICATE_KEY);
  }
  if (reads) {
    OK(look_up("text", true, &found));
    REQUIRE(strcmp(found.value.data.string, "a b") == 0);
    OK(look_up("number", true, &found));
    REQUIRE(found.value.type == PMIX_UINT32 && found.value.data.uint32 == number);
    take_once("brief");
  }
  fence();
  if (publishes) OK(PMIx_Unpublish(NULL, NULL, 0));
  fence();
  REQUIRE(look_up("text", false, &found) == PMIX_ERR_NOT_FOUND);
}

// Rank 0 alone, on a host of its own, enters a fence with rank 1.
static void time_out(void) {
  const int seconds = 1;
  pmix_proc_t pair[] = {proc(0), proc(1)};
  pmix_info_t limit = info(PMIX_TIMEOUT, &seconds, PMIX_INT);
  if (self.rank == 0) REQUIRE(PMIx_Fence(pair, 2, &limit, 1) == PMIX_ERR_TIMEOUT);
}

static void group(void) {
  pmix_proc_t all[64];
  pmix_info_t numbered = info(PMIX_GROUP_ASSIGN_CONTEXT_ID, &yes, PMIX_BOOL), *results;
  size_t count, id = 0;
  for (unsigned rank = 0; rank < size; rank++) all[rank] = proc(rank);
  OK(PMIx_Group_construct("all", all, size, &numbered, 1, &results, &count));
  for (size_t i = 0; i < count; i++) {
    if (PMIX_CHECK_KEY(&results[i], PMIX_GROUP_CONTEXT_ID)) id = results[i].value.data.size;
  }
  put("id", id);
  fence();
  REQUIRE(id != 0 && get(0, "id")->data.uint32 == (uint32_t)id);
  OK(PMIx_Group_destruct("all", NULL, 0));
}

// Says whether libpmix has attached to the server's shared-memory store.
static void store(void) {
  char line[4096];
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) && !strstr(line, "pmix_dstor_ds21")) continue;
  puts(feof(maps) ? "hash" : "ds21");
  fclose(maps);
}

// Prints the transport key. The first rank of a job that has no parent spawns two more.
static void key(void) {
  printf("key %s\n", get(PMIX_RANK_WILDCARD, PMIX_CREDENTIAL)->data.string);
  if (self.rank > 0 || getenv("PMI_SPAWNED")) return;
  char* words[] = {program, "key", NULL};
  const pmix_app_t child = {.cmd = program, .argv = words, .maxprocs = 2};
  pmix_nspace_t name;
  OK(PMIx_Spawn(NULL, 0, &child, 1, name));
}

static void leave(void) {
  if (self.rank == 1) _exit(0);
  PMIx_Fence(NULL, 0, NULL, 0);
  for (;;) pause();
}

static void await_file(void) {
  printf("waiting at %s\n", getenv("PMIX_SERVER_URI41"));
  fflush(stdout);
  while (access("go", F_OK) != 0) usleep(10000);
}

// These two are runs of their own, as a server and its client are.
static void offer(void) {
  publish_until_read("brief");
  await_file();
}

static void take(void) {
  take_once("brief");
}

static void on_done(pmix_status_t status, void* where) {
  *(atomic_int*)where = status;
}

// The programs of one script, each with its own $ROUND. Rank 1 is the last to leave the first, and
// does so only when rank 0 has entered the fence of the second.
static void again(void) {
  const uint32_t round = atoi(getenv("ROUND"));
  const pmix_info_t collect = info(PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
  put("address", 100 * round + self.rank);
  atomic_int status = 1;
  OK(PMIx_Fence_nb(NULL, 0, &collect, 1, on_done, &status));
  if (self.rank == 0 && round == 2) {
    put("entered", 1);  // which the server takes after the fence
    fclose(fopen("entered", "w"));
  }
  while (status == 1) usleep(1000);
  OK(status);
  for (unsigned rank = 0; rank < size; rank++) {
    REQUIRE(get(rank, "address")->data.uint32 == 100 * round + rank);
  }
  fence();
  while (self.rank == 1 && round == 1 && access("entered", F_OK) != 0) usleep(10000);
  OK(PMIx_Finalize(NULL, 0));
  printf("%u ok\n", self.rank);
  exit(0);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } modes[] = {{"describe", describe}, {"locality", locality}, {"subsets", subsets},
               {"large", large},       {"modex", modex},       {"names", names},
               {"timeout", time_out},  {"leave", leave},       {"wait", await_file},
               {"group", group},       {"store", store},       {"again", again},
               {"offer", offer},       {"take", take},         {"key", key}};
  program = argv[0];
  OK(PMIx_Init(&self, NULL, 0));
  size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)->data.uint32;
  for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
    if (argc == 2 && strcmp(argv[1], modes[i].name) == 0) modes[i].run();
  }
  fence();
  OK(PMIx_Finalize(NULL, 0));
  printf("%u ok\n", self.rank);
  return 0;
}
