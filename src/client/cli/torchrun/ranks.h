#pragma once

#include "client/cli/launch/run_options.h"

namespace convene::torchrun {

// The program, its variables, and how it is ended and restarted. The hosts are read first.
void read_ranks(const Arguments& line, RunOptions& options);

}  // namespace convene::torchrun
