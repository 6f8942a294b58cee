// MPI programs in C, faulty and healthy, for four ranks. The argument names the one to run.
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { kLarge = 1 << 18 };
static int rank, size, left, right;
static double field[kLarge], halo[kLarge];

static void compute(long steps) {
  volatile double x = 1;
  for (long step = 0; step < steps; ++step) x = x * 0.999 + 1;
}

static void receive(int from, int tag, MPI_Comm comm) {
  MPI_Recv(halo, 1, MPI_DOUBLE, from, tag, comm, MPI_STATUS_IGNORE);
}

static void sum(MPI_Comm comm) {
  MPI_Allreduce(field, halo, 1, MPI_DOUBLE, MPI_SUM, comm);
}

static void extra_receive(void) {
  if (rank == 2) receive(0, 7, WORLD);
}

static void receive_first(void) {
  receive(right, 0, WORLD);
  MPI_Send(field, 1, MPI_DOUBLE, left, 0, WORLD);
}

// It works for as long as the messages are small enough to be buffered.
static void send_first(void) {
  if (rank == 1 || rank == 2) {
    MPI_Send(field, kLarge, MPI_DOUBLE, 3 - rank, 0, WORLD);
    MPI_Recv(halo, kLarge, MPI_DOUBLE, 3 - rank, 0, WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(WORLD);
}

static void wrong_tag(void) {
  MPI_Send(field, 1, MPI_DOUBLE, right, 10, WORLD);
  receive(left, rank == 2 ? 11 : 10, WORLD);
  MPI_Barrier(WORLD);
}

static void wrong_communicator(void) {
  MPI_Comm solver;
  MPI_Comm_dup(WORLD, &solver);
  MPI_Send(field, 1, MPI_DOUBLE, right, 0, rank == 2 ? WORLD : solver);
  receive(left, 0, rank == 2 ? WORLD : solver);
}

static void wrong_barrier(void) {
  MPI_Comm solver;
  MPI_Comm_dup(WORLD, &solver);
  MPI_Comm_set_name(solver, "solver");
  MPI_Barrier(rank == 3 ? WORLD : solver);
}

static void wrong_root(void) {
  MPI_Bcast(field, kLarge, MPI_DOUBLE, rank == 3 ? 1 : 0, WORLD);
  MPI_Barrier(WORLD);
}

static void extra_barrier(void) {
  if (rank == 0) MPI_Barrier(WORLD);
  sum(WORLD);
}

static void early_return(void) {
  for (int step = 0; step < 10 && !(rank == 1 && step == 5); ++step) sum(WORLD);
}

// The rows are {2, 0} and {3, 1}, so a rank's number in its row is not that in the job.
static void row_receive(void) {
  MPI_Comm row;
  MPI_Comm_split(WORLD, rank % 2, -rank, &row);
  if (rank == 3) receive(1, 5, row);
  sum(row);
  MPI_Barrier(WORLD);
}

static void endless_loop(void) {
  volatile double error = rank == 3 ? 1 : 0;
  while (error > 1e-9) error = (error + 1) / 2;
  sum(WORLD);
}

static void locked_twice(void) {
  static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&log_lock);
  if (rank == 1) pthread_mutex_lock(&log_lock);
  pthread_mutex_unlock(&log_lock);
  MPI_Barrier(WORLD);
}

static void thread_receive(void) {
#pragma omp parallel num_threads(3)
  if (rank == 1 && omp_get_thread_num() == 2) receive(0, 3, WORLD);
  MPI_Barrier(WORLD);
}

static void poll_for(MPI_Request* request) {
  for (int is_done = 0; !is_done;) MPI_Test(request, &is_done, MPI_STATUS_IGNORE);
}

static void endless_poll(void) {
  if (rank == 2) {
    MPI_Request request;
    MPI_Irecv(halo, 1, MPI_DOUBLE, 1, 4, WORLD, &request);
    poll_for(&request);
  }
  MPI_Barrier(WORLD);
}

static void slow_rank(void) {
  for (;; sum(WORLD)) compute(rank == 2 ? 50000000 : 2000000);
}

static void allreduce_loop(void) {
  for (;;) sum(WORLD);
}

static void balanced_steps(void) {
  for (;; sum(WORLD)) compute(20000000);
}

static void long_computation(void) {
  compute(1L << 50);
  sum(WORLD);
}

static void polling_ring(void) {
  for (;; compute(100000)) {
    MPI_Request request;
    MPI_Irecv(halo, 1, MPI_DOUBLE, left, 0, WORLD, &request);
    MPI_Send(field, 1, MPI_DOUBLE, right, 0, WORLD);
    poll_for(&request);
  }
}

static void checkpoint(void) {
  FILE* file = rank == 0 ? tmpfile() : NULL;
  for (; file != NULL; rewind(file)) {
    fwrite(field, sizeof field, 1, file);
    fflush(file);
    fsync(fileno(file));
  }
  MPI_Barrier(WORLD);
}

#define CASE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*run)(void);
} kCases[] = {
    CASE(extra_receive),      CASE(receive_first),    CASE(send_first),   CASE(wrong_tag),
    CASE(wrong_communicator), CASE(wrong_barrier),    CASE(wrong_root),   CASE(extra_barrier),
    CASE(early_return),       CASE(row_receive),      CASE(endless_loop), CASE(locked_twice),
    CASE(thread_receive),     CASE(endless_poll),     CASE(slow_rank),    CASE(allreduce_loop),
    CASE(balanced_steps),     CASE(long_computation), CASE(polling_ring), CASE(checkpoint)};

int main(int argc, char** argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  left = (rank + size - 1) % size;
  right = (rank + 1) % size;
  puts("ready");
  fflush(stdout);
  for (size_t index = 0; index < sizeof kCases / sizeof *kCases; ++index) {
    if (strcmp(argv[1], kCases[index].name) != 0) continue;
    kCases[index].run();
    return MPI_Finalize();
  }
  return MPI_Abort(WORLD, 2);
}
