#pragma once

#include <optional>

#include "common/wire/job.h"

namespace convene {

// Why Slurm is ending the job that this process runs in, if it is. Its signals alone do not tell a
// cancellation from the time limit, so this asks squeue, and may wait a few seconds for it.
std::optional<wire::Cause> ask_why_slurm_ends_job();

// The time from SIGTERM to SIGKILL where the user gives none: 30 s, or in a Slurm job the cluster's
// KillWait. That is read from slurm.conf, since asking the controller would slow every launch.
Millis default_grace();

}  // namespace convene
