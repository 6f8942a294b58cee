// This host's processes, as /proc shows them at one moment.
#pragma once

#include <sys/types.h>

#include <map>

#include "common/wire/state_messages.h"

namespace convene::inspect {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  char state = '?';
  Millis cpu_time = 0;  // with that of the children it has waited for
  std::uint64_t memory = 0;
};

// Reads the text of /proc/PID/stat.
std::optional<Process> parse_stat(std::string_view text);

// Of that thread alone.
std::optional<Process> read_thread(pid_t thread);
// How often the thread has gone to sleep of its own accord.
std::uint64_t times_asleep(pid_t thread);
// Stopped by a signal or a debugger, and not merely by another look.
bool is_stopped(const Process& process);
// Read and written, through any descriptor.
std::pair<std::uint64_t, std::uint64_t> bytes_moved_by(pid_t process);
// A count that grows whenever the thread sleeps, reads or writes.
std::uint64_t blocking_calls_of(pid_t thread);
// Whether the path of a file that it has mapped holds one of `parts`.
bool has_mapped(pid_t process, std::initializer_list<const char*> parts);
std::string read_link(const std::string& path);

inline bool has_process(const wire::RankReport& rank) {
  return rank.pid != 0 && rank.activity != wire::Activity::exited;
}

// A rank is often a script that runs the real program, so its descendants count as the rank.
class Processes {
 public:
  Processes();

  // Fills in the activity, CPU time and memory of a rank that has a process.
  void measure(wire::RankReport& rank) const;
  // The first of a rank's processes that has loaded MPI, PyTorch or the like; 0 if none has.
  pid_t parallel_process_of(pid_t rank) const;
  // That one, or else the largest.
  pid_t main_process_of(pid_t rank) const;
  // Parents first.
  std::vector<Process> family_of(pid_t pid) const;

 private:
  std::map<pid_t, Process> by_pid_;
  std::multimap<pid_t, pid_t> children_;
};

}  // namespace convene::inspect
