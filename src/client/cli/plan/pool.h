// What the host options mean for a job that runs on a pool.
#pragma once

#include "client/cli/plan/plan.h"

namespace convene {

// Makes them narrow the choice among the pool's hosts.
void aim_at_pool(const wire::TreeState& pool, const HostOptions& options, wire::JobSpec& job);

}  // namespace convene
