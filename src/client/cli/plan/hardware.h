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

// A request for no ranks yet, with all from which a host works out the ranks' list of GPUs.
wire::BindRequest bind_query_for(const wire::JobSpec& job);

}  // namespace convene
