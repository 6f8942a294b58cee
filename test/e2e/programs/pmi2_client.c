// pmi2_client [abort]: goes through PMI-2 with Slurm's libpmi2, and checks the answers.
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) REQUIRE((call) == PMI2_SUCCESS)

static int rank, size;

static void exchange(const char* job) {
  char key[64], wanted[64], value[PMI2_MAX_VALLEN];
  int length;
  for (int round = 0; round < 2; round++) {
    sprintf(key, "key;%d-%d", round, rank);
    sprintf(value, "a=b; c;;%d", rank + round);
    OK(PMI2_KVS_Put(key, value));
    OK(PMI2_KVS_Fence());
    for (int peer = 0; peer < size; peer++) {
      sprintf(key, "key;%d-%d", round, peer);
      sprintf(wanted, "a=b; c;;%d", peer + round);
      OK(PMI2_KVS_Get(job, round ? peer : PMI2_ID_NULL, key, value, sizeof value, &length));
      REQUIRE(strcmp(value, wanted) == 0);
    }
  }
  REQUIRE(PMI2_KVS_Get(job, PMI2_ID_NULL, "absent", value, sizeof value, &length) != PMI2_SUCCESS);
}

// Each host's first rank tells the others, who wait for it, which host they are on.
static void node_attributes(void) {
  char host[64], value[PMI2_MAX_VALLEN];
  int found;
  gethostname(host, sizeof host);
  if (atoi(getenv("CONVENE_LOCAL_RANK")) == 0) OK(PMI2_Info_PutNodeAttr("host", host));
  OK(PMI2_Info_GetNodeAttr("host", value, sizeof value, &found, 1));
  REQUIRE(found && strcmp(value, host) == 0);
  OK(PMI2_Info_GetNodeAttr("absent", value, sizeof value, &found, 0));
  REQUIRE(!found);
}

static void ring(void) {
  for (int round = 0; round < 2; round++) {
    char own[16], left[16], right[16];
    int position, count;
    sprintf(own, "%d", 100 * round + rank);
    OK(PMIX_Ring(own, &position, &count, left, right, sizeof left));
    REQUIRE(position == rank && count == size);
    REQUIRE(atoi(left) == 100 * round + (rank + size - 1) % size);
    REQUIRE(atoi(right) == 100 * round + (rank + 1) % size);
  }
}

static void names(void) {
  char port[PMI2_MAX_VALLEN];
  if (rank == 0) OK(PMI2_Nameserv_publish("service", NULL, "port;1"));
  OK(PMI2_KVS_Fence());
  OK(PMI2_Nameserv_lookup("service", NULL, port, sizeof port));
  REQUIRE(strcmp(port, "port;1") == 0);
  OK(PMI2_KVS_Fence());
  if (rank == 0) OK(PMI2_Nameserv_unpublish("service", NULL));
  OK(PMI2_KVS_Fence());
  REQUIRE(PMI2_Nameserv_lookup("service", NULL, port, sizeof port) != PMI2_SUCCESS);
}

static void spawn(const char* self) {
  const char *arguments[] = {"one; two", NULL}, **argvs[] = {arguments};
  int argcs[] = {1}, counts[] = {2}, hint_counts[] = {0}, errors[2];
  char job[PMI2_MAX_VALLEN];
  if (rank != 0) return;
  OK(PMI2_Job_Spawn(1, &self, argcs, argvs, counts, hint_counts, NULL, 0, NULL, job, sizeof job,
                    errors));
}

int main(int argc, char** argv) {
  char job[PMI2_MAX_VALLEN], mapping[PMI2_MAX_VALLEN];
  int spawned, program, found;
  OK(PMI2_Init(&spawned, &size, &rank, &program));
  if (argc == 2 && strcmp(argv[1], "abort") == 0) {
    if (rank == 1) PMI2_Abort(1, "enough; stop");
    pause();
  }
  OK(PMI2_Job_GetId(job, sizeof job));
  OK(PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found));
  REQUIRE(found);
  exchange(job);
  if (argc == 1) {
    node_attributes();
    ring();
    names();
    printf("rank %d of %d, program %d, %s\n", rank, size, program, mapping);
  } else if (strcmp(argv[1], "spawn") == 0) {
    spawn(argv[0]);
  } else if (strcmp(argv[1], "universe") == 0) {
    OK(PMI2_Info_GetJobAttr("universeSize", mapping, sizeof mapping, &found));
    puts(found ? mapping : "none");
  } else {
    printf("child %d of %d got '%s'\n", rank, size, argv[1]);
  }
  OK(PMI2_Finalize());
  return 0;
}
