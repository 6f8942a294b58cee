/* Goes on after a failure, with Open MPI's ULFM.
 *
 *     mpi_ulfm HOW [RANK...]
 *
 * Those ranks die, one after each recovery. The survivors see a barrier fail, revoke, shrink, and
 * print what they have left. HOW is one of:
 *
 *     kill, exit      the rank raises SIGKILL, or exits with 0, while the others are in the barrier
 *     barrier         it is killed while it waits in the barrier itself
 *     send            it is killed while the others sleep, and they then send to it
 *     finalize        it is killed while the others are in MPI_Finalize
 *     outside         no rank is named, and the test does the killing once all say "ready"
 *     spawn           two children are spawned, and RANK counts over parents and children
 *     accept, connect two runs meet under a published name, and RANK counts over both
 */
#include <mpi.h>
/* This needs mpi.h first. */
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char* how;

static int is(const char* word) {
  return strcmp(how, word) == 0;
}

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "mpi_ulfm: %s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 9);
}

static void on_alarm(int number) {
  raise(SIGKILL);
}

/* The link to the other job, if there is one. */
static MPI_Comm meet(char** argv, int* is_second) {
  MPI_Comm link;
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm_get_parent(&link);
  *is_second = link != MPI_COMM_NULL || is("connect");
  if (is("spawn") && link == MPI_COMM_NULL) {
    MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &link,
                   MPI_ERRCODES_IGNORE);
  } else if (is("accept")) {
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name("ulfm", MPI_INFO_NULL, port);
    puts("published");
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &link);
  } else if (is("connect")) {
    MPI_Lookup_name("ulfm", MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &link);
  }
  return link;
}

static MPI_Comm recover(MPI_Comm broken) {
  int class;
  MPI_Error_class(MPI_Barrier(broken), &class);
  require(class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED, "the barrier did not fail");
  MPIX_Comm_revoke(broken);
  MPI_Comm rest;
  require(MPIX_Comm_shrink(broken, &rest) == MPI_SUCCESS, "cannot shrink");
  /* Or MPI_Finalize would send to the dead, if they were of another job. */
  if (broken != MPI_COMM_WORLD) MPI_Comm_free(&broken);
  return rest;
}

/* Unlike a barrier, this succeeds on every rank even if one dies right after it. */
static void agree(MPI_Comm comm) {
  int flag = 1;
  MPIX_Comm_agree(comm, &flag);
}

int main(int argc, char** argv) {
  how = argv[1];
  setlinebuf(stdout);
  MPI_Init(&argc, &argv);
  int is_second, rank, size, sum;
  MPI_Comm comm = MPI_COMM_WORLD, link = meet(argv, &is_second);
  if (link != MPI_COMM_NULL) {
    MPI_Intercomm_merge(link, is_second, &comm);
    MPI_Comm_set_errhandler(link, MPI_ERRORS_RETURN);
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm, &rank);
  signal(SIGALRM, on_alarm);

  if (is("outside")) {
    agree(comm);
    puts("ready");
    while (MPI_Barrier(comm) == MPI_SUCCESS) usleep(20000);
    MPIX_Comm_revoke(comm);
    comm = recover(comm);
  }
  for (int i = 2; i < argc && !is("finalize"); i++) {
    agree(comm);
    if (rank != atoi(argv[i])) {
      if (is("barrier") || is("send")) usleep(600000);
      for (int n = 0; n < 5 && is("send"); n++) MPI_Send(&n, 1, MPI_INT, atoi(argv[i]), 0, comm);
    } else if (is("barrier")) {
      ualarm(200000, 0);
    } else {
      usleep(200000);
      is("exit") ? _exit(0) : (void)raise(SIGKILL);
    }
    /* A rank that was killed in one barrier may have done enough for the others to leave it. */
    if (is("barrier")) MPI_Barrier(comm);
    comm = recover(comm);
  }

  MPI_Comm_size(comm, &size);
  require(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS, "cannot add");
  if (link != MPI_COMM_NULL) {
    require(MPI_Comm_disconnect(&link) == MPI_SUCCESS, "cannot disconnect");
    MPI_Comm_free(&comm);
  }
  if (is("finalize")) {
    if (rank == atoi(argv[2])) usleep(200000), raise(SIGKILL);
    if (rank == 0) usleep(600000), puts("the last one enters");
  }
  require(MPI_Finalize() == MPI_SUCCESS, "cannot finalize");
  printf("rank %d: %d left, with sum %d\n", rank, size, sum);
  return 0;
}
