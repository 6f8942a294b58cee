// A look at all of a job's ranks on this host.
#pragma once

#include <sys/types.h>

#include "common/wire/inspect_messages.h"

namespace convene::inspect {

wire::LookResult take_look(const wire::LookRequest& request);

// For the library of --watch, whose process waits in its signal handler meanwhile.
std::string describe_crash(pid_t process, const std::vector<std::uint64_t>& addresses);

}  // namespace convene::inspect
