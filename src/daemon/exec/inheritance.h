// Which variables a rank inherits. They come from two places: the launcher, which has what the user
// exported, and this daemon, which has what the login or the scheduler set for this host. A rank
// gets a variable only if it is true of that rank and this host.
#pragma once

#include <map>

#include "daemon/exec/facts.h"

namespace convene::exec {

using Variables = std::map<std::string, std::string, std::less<>>;

// `entry` is NAME=VALUE.
void assign(Variables& variables, std::string_view entry);

Variables inherited_variables(const wire::JobSpec& spec, const HostFacts& host);

// Adds a digest of the environment that srun is about to get. By it each daemon of the step tells
// what Slurm, its plug-ins and its prologs have set or removed on that host.
void mark_step_environment(std::vector<std::string>& environment);

}  // namespace convene::exec
