// Open MPI's MCA parameters: --mca and --pmixmca.
#pragma once

#include "client/cli/plan/host_options.h"

namespace convene::mpiexec {

// Applies those that say how to reach the hosts, and gives the variables that carry the others to
// the ranks.
std::vector<std::string> read_parameters(const Arguments& whole, HostOptions& hosts);

}  // namespace convene::mpiexec
