// The processes that ranks leave behind. As a subreaper, this process inherits them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace convene::exec {

inline constexpr const char* kWardenName = "convene-warden";

struct Orphan {
  pid_t pid;
  pid_t group;
  std::string name;  // its first 15 characters
  bool has_exited;   // and is not yet reaped
};

// Call from the main thread, which starts no children itself. Costs one system call when there
// are none. Leaves out other trees' wardens and ssh's shared connections, which end by themselves.
std::vector<Orphan> find_orphans();
bool ignores_signal(pid_t pid, int signal);
// The inode of the pipe that is the process's standard input, if one is.
std::optional<ino_t> input_pipe_of(pid_t pid);
// Whether that pipe has no writer left.
bool input_pipe_has_ended(pid_t pid);

}  // namespace convene::exec
