// The commands that start a program on other hosts. The daemons and `convene doctor` share them.
#pragma once

#include <string>
#include <vector>

#include "common/wire/control_messages.h"

namespace convene {

// Runs `shell_line` on `host` through `rsh`, or through an ssh that never prompts.
std::vector<std::string> ssh_command(const std::vector<std::string>& rsh, const wire::Host& host,
                                     const std::string& shell_line);

// Starts one copy of whatever follows these words on each of `hosts`, which share the job's CPUs
// there with any other step. All of them get the same standard input.
std::vector<std::string> srun_command(const std::vector<std::string>& hosts);
// This process's environment, less what would reshape that step or its output.
std::vector<std::string> srun_environment();

}  // namespace convene
