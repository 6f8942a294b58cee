// A look through /proc at a rank and the processes below it, for when the rank is a wrapper.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace convene::exec {

// The directories in /proc of a process and of its first few descendants.
std::vector<std::string> family_of(pid_t top);

// These take such a directory, and give paths. One that was unlinked ends in " (deleted)".
std::vector<std::string> open_files(const std::string& process);
// This can block while the process is stuck in the kernel.
std::vector<std::string> mapped_files(const std::string& process);

}  // namespace convene::exec
