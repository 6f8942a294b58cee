// What the commands that use a pool share.
#pragma once

#include "client/cli/plan/plan.h"
#include "client/cli/tree/discovery.h"

namespace convene {

// $CONVENE_POOL, else `otherwise`.
std::string pool_of_environment(std::string_view otherwise = "default");

// Throws an Error that says which pools there are.
FoundTree require_pool(const std::string& name);

// Makes the host options narrow the choice among a pool's hosts.
void aim_at_pool(const wire::TreeState& pool, const HostOptions& options, wire::JobSpec& job);

}  // namespace convene
