// The host options of a job that queues for slots: one on a pool, or those of an array. Where they
// leave a choice of hosts, the root makes it when the job's turn comes. Where they say which rank
// goes where, the job is placed here as any other is, and waits for just those slots.
#pragma once

#include "client/cli/plan/host_options.h"

namespace convene {

void aim_at_pool(const wire::TreeState& pool, const HostOptions& options, wire::JobSpec& job);
// For an array on daemons of its own.
wire::TreeSpec plan_array(const HostOptions& options, wire::JobSpec& job);

// Makes the slots of a pool's job the hosts to choose from.
void confine_to_job(const wire::TreeState& pool, const wire::JobSummary& job, HostOptions& options);

}  // namespace convene
