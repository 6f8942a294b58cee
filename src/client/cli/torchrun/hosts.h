#pragma once

#include "client/cli/launch/run_options.h"

namespace convene::torchrun {

// Chooses among three ways to start, and the ranks of each host. With one node the job stays on
// this host, as under torchrun. A line that says where to meet is one of several copies, one on
// each host. Any other line was started once, and takes its hosts from the allocation.
void read_hosts(const Arguments& line, RunOptions& options);

}  // namespace convene::torchrun
