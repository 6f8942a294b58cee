#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string>
#include <vector>

#include "common/base/index_set.h"
#include "common/os/fd.h"

namespace convene::exec {

// A program and its surroundings: what all the processes that run it have in common.
struct Command {
  std::vector<std::string> argv;
  std::vector<std::string> env;  // its PATH is searched, and then the directory
  std::string directory;         // empty: the daemon's
  std::vector<std::pair<int, rlimit>> limits;
  int umask = -1;
  bool ignores_sigpipe = false;
  int parent_death_signal = SIGKILL;
  bool may_be_traced = false;  // by the daemon's descendants; see common/os/tracing.h
  // The PATH entry that last held the program, so that only the first process has to search.
  mutable std::atomic<std::size_t> path_hint = 0;
};

// Above those that shell scripts use, and within the descriptor table that a process starts with.
inline constexpr int kPmiDescriptor = 60;

// What is one process's own.
struct Instance {
  std::array<int, 4> fds{-1, -1, -1, -1};  // become 0, 1, 2 and kPmiDescriptor
  std::vector<std::string> env;
  CpuSet cpus;
  IndexSet numa_nodes;
  std::string_view pid_variable;  // if it is not empty, it is set to the new pid
};

struct StartResult {
  pid_t pid = 0;   // 0 if it could not be started
  int status = 0;  // then the exit status that says so
  std::string problem;
};

// The file that would be run; empty if there is none. It looks at the file system, so may block.
std::string find_program(const Command& command);

// Starts processes without copying the address space, and at a cost that does not grow with the
// number of open descriptors. Each gets a process group of its own. The calling thread must block
// every signal, and must outlive them.
class Starter {
 public:
  // Make it early: it reserves descriptors, and the lower they are the less there is to copy.
  Starter();
  StartResult start(const Command& command, const Instance& instance);

 private:
  Fd null_;
  std::array<Fd, 4> slots_;
};

}  // namespace convene::exec
