#pragma once

#include "client/cli/plan/plan.h"
#include "client/cli/tree/control.h"

namespace convene {

// Prints the placement and starts no rank. Hosts are contacted only if their hardware matters.
int dry_run(const HostOptions& hosts, wire::JobSpec job, bool wants_json);

// A placed job's hosts, with their cores drawn if the job binds. The tree must be up.
std::string draw_placement(Control& control, const wire::TreeSpec& tree, const wire::JobSpec& job,
                           bool wants_json);

}  // namespace convene
