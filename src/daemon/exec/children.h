#pragma once

#include <list>
#include <thread>
#include <unordered_map>

#include "common/io/loop.h"
#include "daemon/exec/process.h"

namespace convene::exec {

struct Exit {
  int code = 0;
  int signal = 0;
  Millis cpu_time = 0;
  std::int64_t peak_kib = 0;
};

// The daemon's child processes. They are started from a few threads, since an exec can take long,
// and those threads live as long as the daemon, since the parent-death signal follows the thread.
//
// An exec can also hang, as on a dead file server. So one job gets only so many threads at a time,
// and when all are stuck while other tasks wait, more are made.
class Children {
 public:
  // Runs on one of the threads, and gives what to run on the loop afterwards.
  using Task = std::function<io::Callback(Starter&)>;
  using OnExit = std::function<void(const Exit&)>;

  explicit Children(io::Loop& loop);
  ~Children();

  // Call before there are threads if possible: with them, each doubling of the table stalls.
  void expect_descriptors(std::size_t count);
  // Tasks with the same `job`, unless that is null, share its threads.
  void submit(Task task, const void* job = nullptr);
  // Call from a task's callback. If the process has already exited, this calls back at once.
  void watch(pid_t pid, OnExit on_exit);
  // Call on SIGCHLD.
  void reap();
  // While many tasks wait, news of starts and exits is taken in batches, since being woken for
  // each would cost the CPUs that start them. `watch` sleeps until the next batch is due.
  void rest_if_busy(io::Watch& watch);

 private:
  // An exit that was reaped while tasks were in flight: perhaps that of a process which one of them
  // started. It cannot be that of a task which began later, though the pid may be the same.
  struct Unclaimed {
    Exit exit;
    std::uint64_t serial;
  };
  struct Finished {
    io::Callback callback;
    std::uint64_t first_serial;  // of the exits that the task may claim
  };

  struct Shared;

  void add_thread();
  void check_for_stall();
  void run_callbacks();

  const std::size_t usual_threads_;
  std::shared_ptr<Shared> shared_;  // a thread that is stuck outlives this object
  io::Watch woken_;
  io::Timer next_batch_;
  io::Timer stall_check_;
  std::uint64_t taken_at_last_check_ = 0;
  std::vector<io::Watch*> resting_;
  std::vector<std::thread> threads_;
  std::size_t tasks_in_flight_ = 0;     // from their submission until their callbacks have run
  std::size_t tasks_calling_back_ = 0;  // those of them whose threads are free again
  std::unordered_map<pid_t, OnExit> watched_;
  std::unordered_map<pid_t, Unclaimed> unclaimed_;
  std::uint64_t first_claimable_ = 0;  // by the callback that is running
};

}  // namespace convene::exec
