#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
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
class Children {
 public:
  // Runs on one of the threads, and gives what to run on the loop afterwards.
  using Task = std::function<io::Callback(Starter&)>;
  using OnExit = std::function<void(const Exit&)>;

  explicit Children(io::Loop& loop);
  ~Children();

  // Call before there are threads if possible: with them, each doubling of the table stalls.
  void expect_descriptors(std::size_t count);
  void submit(Task task);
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

  void work(Starter& starter);
  void run_callbacks();

  Fd wake_;
  io::Watch woken_;
  io::Timer next_batch_;
  std::vector<io::Watch*> resting_;
  std::list<Starter> starters_;
  std::vector<std::thread> threads_;
  std::size_t tasks_in_flight_ = 0;
  std::unordered_map<pid_t, OnExit> watched_;
  std::unordered_map<pid_t, Unclaimed> unclaimed_;
  std::uint64_t first_claimable_ = 0;  // by the callback that is running
  std::atomic<std::uint64_t> next_serial_ = 0;

  std::mutex mutex_;
  std::condition_variable has_tasks_;
  std::deque<Task> tasks_;
  std::vector<Finished> finished_;
  bool stopping_ = false;
};

}  // namespace convene::exec
