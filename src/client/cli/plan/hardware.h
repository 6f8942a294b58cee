// What only the hosts themselves can say about a placement.
#pragma once

#include "client/cli/plan/plan.h"
#include "client/cli/tree/control.h"

namespace convene {

// What each of `hosts` would do with `request`, by host index. Throws if one cannot meet it.
std::vector<wire::BindResult> ask_binding(Control& control, const wire::TreeSpec& tree,
                                          const wire::BindRequest& request, const HostSet& hosts);

// Completes plan_job where the hardware sets the count of ranks, and does nothing elsewhere.
// The tree must be up, and `job.env` filled in.
void place_on_hardware(Control& control, const wire::TreeSpec& tree, const HostOptions& options,
                       wire::JobSpec& job);

// The environment from which a job's ranks take their list of GPUs.
std::vector<std::string> environment_of_ranks(const wire::JobSpec& job);

}  // namespace convene
