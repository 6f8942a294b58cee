// mpi_dynamic MODE: MPI's dynamic processes. Every rank checks what it receives.
//   spawn N [ARG]  starts N children; ARG "fail" makes child 1 exit with 9 afterwards
//   multiple       starts two programs, one of them in / on the host that $CHILD_HOST names
//   connect        the even ranks publish a port and accept twice; the odd ones look up and connect
//   keys N LIST... spawns N children with each LIST of info keys, "KEY=VALUE;KEY=VALUE", and prints
//                  their hosts, each with its directory and $WORD if it is set; or "refused"
//   universe       prints MPI_UNIVERSE_SIZE
//   missing        spawning a program that does not exist is an error that can be handled
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

static int rank;

// Merges the two groups, sums their ranks, and gives the merged size.
static int meet(MPI_Comm both, int high) {
  MPI_Comm merged;
  int position, size, sum;
  MPI_Intercomm_merge(both, high, &merged);
  MPI_Comm_rank(merged, &position);
  MPI_Comm_size(merged, &size);
  MPI_Allreduce(&position, &sum, 1, MPI_INT, MPI_SUM, merged);
  REQUIRE(sum == size * (size - 1) / 2);
  MPI_Comm_free(&merged);
  MPI_Comm_disconnect(&both);
  return size;
}

static int be_child(MPI_Comm parent, const char* argument) {
  char host[64], directory[4096];
  int *program, has_program;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &has_program);
  gethostname(host, sizeof host);
  REQUIRE(has_program && getcwd(directory, sizeof directory));
  printf("child %d of program %d on %s in %s got '%s' and met %d\n", rank, *program, host,
         directory, argument, meet(parent, 1));
  return rank == 1 && strcmp(argument, "fail") == 0 ? 9 : 0;
}

static void spawn(char* self, int count, char** arguments) {
  MPI_Comm children;
  MPI_Comm_spawn(self, arguments, count, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                 MPI_ERRCODES_IGNORE);
  printf("parent %d met %d\n", rank, meet(children, 0));
}

static void spawn_multiple(char* self) {
  char *programs[] = {self, self}, *first[] = {"two words", NULL}, *second[] = {"a=b", NULL};
  char** arguments[] = {first, second};
  int counts[] = {2, 1};
  MPI_Info hints[2];
  MPI_Comm children;
  MPI_Info_create(&hints[0]);
  MPI_Info_create(&hints[1]);
  MPI_Info_set(hints[1], "wdir", "/");
  MPI_Info_set(hints[1], "host", getenv("CHILD_HOST"));
  MPI_Comm_spawn_multiple(2, programs, arguments, counts, hints, 0, MPI_COMM_WORLD, &children,
                          MPI_ERRCODES_IGNORE);
  MPI_Info_free(&hints[0]);
  MPI_Info_free(&hints[1]);
  printf("parent %d met %d\n", rank, meet(children, 0));
}

static void connect_halves(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm half, both;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name("service", MPI_INFO_NULL, port);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) MPI_Lookup_name("service", MPI_INFO_NULL, port);
  for (int round = 0; round < 2; round++) {
    (rank % 2 ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, half, &both);
    printf("rank %d met %d\n", rank, meet(both, rank % 2));
  }
  if (rank == 0) MPI_Unpublish_name("service", MPI_INFO_NULL, port);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  if (rank == 1) REQUIRE(MPI_Lookup_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS);
  if (rank == 0) MPI_Close_port(port);
  MPI_Comm_free(&half);
}

static void spawn_missing(void) {
  MPI_Comm children;
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  REQUIRE(MPI_Comm_spawn("./no-such-program", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF,
                         &children, MPI_ERRCODES_IGNORE) != MPI_SUCCESS);
  printf("handled\n");
}

static void tell_place(MPI_Comm parent) {
  char place[256], directory[128];
  gethostname(place, 64);
  REQUIRE(getcwd(directory, sizeof directory));
  if (getenv("WORD")) snprintf(strchr(place, 0), 192, ":%s:%s", directory, getenv("WORD"));
  MPI_Send(place, sizeof place, MPI_CHAR, 0, 0, parent);
  MPI_Comm_disconnect(&parent);
}

static void spawn_with_keys(char* self, int count, char* list) {
  char *arguments[] = {"place", NULL}, place[256];
  MPI_Info keys;
  MPI_Comm children;
  MPI_Info_create(&keys);
  for (char* key = strtok(list, ";"); key; key = strtok(NULL, ";")) {
    char* value = strchr(key, '=');
    *value++ = 0;
    MPI_Info_set(keys, key, value);
    if (strcmp(key, "path") == 0) self = strrchr(self, '/') + 1;
  }
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  if (MPI_Comm_spawn(self, arguments, count, keys, 0, MPI_COMM_SELF, &children,
                     MPI_ERRCODES_IGNORE) != MPI_SUCCESS) {
    puts("refused");
  } else {
    for (int child = 0; child < count; child++) {
      MPI_Recv(place, sizeof place, MPI_CHAR, child, 0, children, MPI_STATUS_IGNORE);
      printf(child + 1 < count ? "%s " : "%s\n", place);
    }
    MPI_Comm_disconnect(&children);
  }
  MPI_Info_free(&keys);
}

static void print_universe(void) {
  int *size, is_set;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &is_set);
  printf("%d\n", is_set ? *size : -1);
}

int main(int argc, char** argv) {
  MPI_Comm parent;
  int status = 0;
  setvbuf(stdout, NULL, _IOLBF, 0);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_parent(&parent);
  if (argc > 1 && strcmp(argv[1], "place") == 0) {
    tell_place(parent);
  } else if (parent != MPI_COMM_NULL) {
    status = be_child(parent, argc > 1 ? argv[1] : "");
  } else if (strcmp(argv[1], "spawn") == 0) {
    spawn(argv[0], atoi(argv[2]), argv + 3);
  } else if (strcmp(argv[1], "multiple") == 0) {
    spawn_multiple(argv[0]);
  } else if (strcmp(argv[1], "connect") == 0) {
    connect_halves();
  } else if (strcmp(argv[1], "keys") == 0) {
    for (int i = 3; i < argc; i++) spawn_with_keys(argv[0], atoi(argv[2]), argv[i]);
  } else if (strcmp(argv[1], "universe") == 0) {
    print_universe();
  } else {
    spawn_missing();
  }
  MPI_Finalize();
  return status;
}
