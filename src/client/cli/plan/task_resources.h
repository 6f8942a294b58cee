// Gives ranks what the scheduler would give its own tasks.
#pragma once

#include "client/cli/plan/host_choice.h"

namespace convene {

// `job` has been placed.
void apply_task_resources(const HostChoice& choice, wire::JobSpec& job);

}  // namespace convene
