// mpi_session CASE...: MPI 4's sessions, one case after another. Rank 0 prints "CASE ok" for each.
// The cases are modelled on those that MPICH tests its own sessions with.
// With $HOLD set, one more session stays open throughout, so MPI is taken down only once.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static int rank, size;

struct Library {
  MPI_Session session;
  MPI_Group world;
};

static struct Library enter(void) {
  struct Library library;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &library.session);
  MPI_Group_from_session_pset(library.session, "mpi://WORLD", &library.world);
  MPI_Group_rank(library.world, &rank);
  MPI_Group_size(library.world, &size);
  REQUIRE(size == atoi(getenv("EXPECTED_SIZE")));
  return library;
}

// A barrier without MPI: each rank makes a file, and waits for those of the others.
static void meet(void) {
  static int round;
  char name[32];
  snprintf(name, sizeof name, "met.%d.%d.%d", size, ++round, rank);
  fclose(fopen(name, "w"));
  for (int other = 0; other < size; other++) {
    snprintf(name, sizeof name, "met.%d.%d.%d", size, round, other);
    while (access(name, F_OK) != 0) usleep(1000);
  }
}

// Open MPI 5 takes its transports down without waiting for its peers. Under any launcher, that now
// and then crashes one that is still using them, or that has begun its next session.
static void leave(struct Library library) {
  MPI_Group_free(&library.world);
  meet();
  MPI_Session_finalize(&library.session);
  meet();
}

static MPI_Comm communicator_of(MPI_Group group, const char* tag) {
  MPI_Comm made;
  MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
  return made;
}

static MPI_Group every(MPI_Group world, int first, int last, int stride) {
  int range[][3] = {{first, last, stride}};
  MPI_Group part;
  MPI_Group_range_incl(world, 1, range, &part);
  return part;
}

// The ranks of that range make a communicator, and add up their ranks in the world.
static void sum_over(MPI_Group world, int first, int last, int stride) {
  char tag[32];
  int sum, expected = 0;
  snprintf(tag, sizeof tag, "%d-%d/%d", first, last, stride);
  MPI_Group part = every(world, first, last, stride);
  MPI_Comm communicator = communicator_of(part, tag);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, communicator);
  for (int each = first; each <= last; each += stride) expected += each;
  REQUIRE(sum == expected);
  MPI_Comm_free(&communicator);
  MPI_Group_free(&part);
}

static void plain(void) {
  const struct Library library = enter();
  sum_over(library.world, 0, size - 1, 1);
  leave(library);
}

static void beside_world(void) {
  MPI_Init(NULL, NULL);
  for (int round = 0; round < 5; round++) plain();
  MPI_Finalize();
}

static void again(void) {
  plain();
  plain();
}

static void nested(void) {
  const struct Library outer = enter();
  plain();
  sum_over(outer.world, 0, size - 1, 1);
  leave(outer);
}

static int size_of_set(MPI_Session session, const char* name) {
  char text[16];
  int found, members;
  MPI_Info info;
  MPI_Group group;
  // Open MPI 5 calls the error handler here even on success.
  MPI_Session_set_errhandler(session, MPI_ERRORS_RETURN);
  REQUIRE(MPI_Session_get_pset_info(session, name, &info) == MPI_SUCCESS);
  MPI_Info_get(info, "mpi_size", sizeof text - 1, text, &found);
  MPI_Group_from_session_pset(session, name, &group);
  MPI_Group_size(group, &members);
  REQUIRE(found && atoi(text) == members);
  MPI_Group_free(&group);
  MPI_Info_free(&info);
  return members;
}

static void sets(void) {
  const struct Library library = enter();
  int count, world = 0, self = 0;
  MPI_Session_get_num_psets(library.session, MPI_INFO_NULL, &count);
  for (int i = 0; i < count; i++) {
    char name[MPI_MAX_PSET_NAME_LEN];
    int room = sizeof name;
    MPI_Session_get_nth_pset(library.session, MPI_INFO_NULL, i, &room, name);
    const int members = size_of_set(library.session, name);
    if (strcmp(name, "mpi://WORLD") == 0) world = members;
    if (strcmp(name, "mpi://SELF") == 0) self = members;
  }
  REQUIRE(world == size && self == 1);
  leave(library);
}

static void self(void) {
  const struct Library library = enter();
  MPI_Group alone;
  char tag[16];
  int sum;
  snprintf(tag, sizeof tag, "self %d", rank);
  MPI_Group_from_session_pset(library.session, "mpi://SELF", &alone);
  MPI_Comm communicator = communicator_of(alone, tag);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, communicator);
  REQUIRE(sum == rank);
  MPI_Comm_free(&communicator);
  MPI_Group_free(&alone);
  leave(library);
}

static void inter(void) {
  const struct Library library = enter();
  const int middle = size / 2, is_high = rank >= middle, one = 1;
  MPI_Group sides[] = {every(library.world, 0, middle - 1, 1),
                       every(library.world, middle, size - 1, 1)};
  MPI_Comm both;
  int others;
  MPI_Intercomm_create_from_groups(sides[is_high], 0, sides[!is_high], 0, "inter", MPI_INFO_NULL,
                                   MPI_ERRORS_ARE_FATAL, &both);
  MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, both);
  REQUIRE(others == (is_high ? middle : size - middle));
  MPI_Comm_free(&both);
  for (int i = 0; i < 2; i++) MPI_Group_free(&sides[i]);
  leave(library);
}

// Rows and columns of a grid that is two wide.
static void grid(void) {
  const struct Library library = enter();
  sum_over(library.world, rank / 2 * 2, rank / 2 * 2 + 1, 1);
  sum_over(library.world, rank % 2, size - 1, 2);
  leave(library);
}

static void without_one(void) {
  const struct Library library = enter();
  if (rank > 0) sum_over(library.world, 1, size - 1, 1);
  sum_over(library.world, 0, size - 1, 1);
  leave(library);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {{"plain", plain},
               {"beside_world", beside_world},
               {"again", again},
               {"nested", nested},
               {"sets", sets},
               {"self", self},
               {"inter", inter},
               {"grid", grid},
               {"without_one", without_one}};
  // Open MPI 5's TCP transport says goodbye to peers that may have ended their session already.
  signal(SIGPIPE, SIG_IGN);
  setvbuf(stdout, NULL, _IOLBF, 0);
  struct Library held = {0};
  if (getenv("HOLD")) held = enter();
  for (int word = 1; word < argc; word++) {
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
      if (strcmp(argv[word], cases[i].name) != 0) continue;
      cases[i].run();
      if (rank == 0) printf("%s ok\n", cases[i].name);
    }
  }
  if (getenv("HOLD")) leave(held);
  return 0;
}
