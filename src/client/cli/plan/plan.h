// From the host options to a tree of daemons and the host of each rank. No host is contacted.
#pragma once

#include <vector>

#include "client/cli/plan/host_options.h"

namespace convene {

// A tree on every chosen host, for a pool. The first host is always this one, with no slots if it
// was not chosen. A chosen host without a slot count has `slots` 1 and `slot_per_cpu` set.
wire::TreeSpec plan_tree(const HostOptions& options);

// Fills in `job.placement` and each program's count. A program's own `hosts` are lists as -H takes
// them. The tree also has the chosen hosts that run no rank yet, for the job to spawn on.
//
// If `job.binding.sets_rank_count()`, as with --ppn gpu, only the hosts can tell how many ranks
// they take. The placement then stays empty: call place_on_slots once they have told.
wire::TreeSpec plan_job(const HostOptions& options, wire::JobSpec& job);

// Completes plan_job. `slots` has a count for each host of its tree.
void place_on_slots(const HostOptions& options, const std::vector<std::uint32_t>& slots,
                    wire::JobSpec& job);

// Where plan_job would put each rank of one program that has no count.
std::vector<std::string> hosts_of_ranks(const HostOptions& options);

}  // namespace convene
