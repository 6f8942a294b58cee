// Starting daemons on other hosts is left to the engines that clusters already run.
#pragma once

#include "common/wire/control_messages.h"
#include "daemon/exec/subprocess.h"
#include "daemon/net/bootstrap.h"

namespace convene::net {

// Each child by its own parent, with ssh or the user's stand-in for it.
exec::Subprocess::Request ssh_request(const wire::TreeSpec& tree, const Bootstrap& bootstrap);
// sshd turns some away when many come at once.
bool ssh_is_worth_retrying(const exec::Subprocess::Outcome& outcome);
std::string ssh_advice(const wire::TreeSpec& tree, HostIndex host,
                       const exec::Subprocess::Outcome& outcome);

// The whole tree from the root, in one job step.
exec::Subprocess::Request srun_request(const wire::TreeSpec& tree, const Bootstrap& bootstrap);

// `convened --join`, with what must be the same on every host.
std::vector<std::string> join_command();

}  // namespace convene::net
