// Starts a program, for every part of convene but the daemon. That has exec::Starter, since a rank
// needs its CPUs and limits set before its exec, which posix_spawn cannot do.
#pragma once

#include <sys/types.h>

#include <array>
#include <string>
#include <vector>

namespace convene {

struct SpawnOptions {
  std::array<int, 3> streams{-1, -1, -1};  // become 0, 1 and 2; -1 is /dev/null
  // Otherwise it blocks the signals that this process does, and so outlives one that is sent to
  // a whole job, as Slurm's SIGTERM is.
  bool own_session = false;
};

// The first word is looked for in PATH. Gives the pid, or -1 and errno.
pid_t spawn_program(const std::vector<std::string>& words,
                    const std::vector<std::string>& environment, const SpawnOptions& options);

}  // namespace convene
