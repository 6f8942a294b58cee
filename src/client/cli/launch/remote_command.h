// The near end of `convene exec`. See common/wire/exec_messages.h.
#pragma once

#include "client/cli/tree/discovery.h"
#include "common/wire/exec_messages.h"

namespace convene {

// Joins this process's streams, terminal and signals to a command beside the rank. Gives the
// command's exit status.
int run_remote_command(const FoundTree& tree, const wire::JobSummary& job, Rank rank,
                       wire::ExecStart command);

}  // namespace convene
