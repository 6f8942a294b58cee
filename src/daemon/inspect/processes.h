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

// A rank is often a script that runs the real program, so its descendants count as the rank.
class Processes {
 public:
  Processes();

  // Fills in the activity, CPU time and memory of a rank that has a process.
  void measure(wire::RankReport& rank) const;
  // The one among a rank's processes whose stack is worth showing.
  pid_t main_process_of(pid_t rank) const;

 private:
  // Parents first.
  std::vector<Process> family_of(pid_t pid) const;

  std::map<pid_t, Process> by_pid_;
  std::multimap<pid_t, pid_t> children_;
};

}  // namespace convene::inspect
