// The host options of a job that queues for slots: one on a pool, or those of an array. Where they
// leave a choice of hosts, the root makes it when the job's turn comes. Where they say which rank
// goes where, the job is placed here as any other is, and waits for just those slots.
#pragma once

#include "client/cli/plan/host_options.h"

namespace convene {

class Control;

// "6 slots on 3 hosts", of those that are up.
std::string describe_capacity(const wire::TreeState& pool);
// Throws if one of the hosts has no GPU.
wire::TreeState give_each_gpu_a_slot(Control& control, const wire::TreeState& pool,
                                     const HostSet& hosts);

// Whether it is to run the pool's jobs, though it may be lost just now.
inline bool is_member(const wire::HostSummary& host) {
  return host.slots > 0 && !host.drained;
}
// The host may be no member, or no longer one.
std::optional<HostIndex> find_pool_host(const wire::TreeState& pool, const std::string& name);

void aim_at_pool(const wire::TreeState& pool, const HostOptions& options, wire::JobSpec& job);
// For an array on daemons of its own.
wire::TreeSpec plan_array(const HostOptions& options, wire::JobSpec& job);

// Makes the slots of a pool's job the hosts to choose from.
void confine_to_job(const wire::TreeState& pool, const wire::JobSummary& job, HostOptions& options);

}  // namespace convene
