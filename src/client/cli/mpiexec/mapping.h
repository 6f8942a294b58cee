// Translates --map-by, --bind-to, --rank-by and their kin, in Open MPI's grammar or Hydra's.
#pragma once

#include "client/cli/launch/run_options.h"
#include "client/cli/mpiexec/dialect.h"

namespace convene::mpiexec {

// The programs and the hosts have been read.
void read_mapping(const Arguments& whole, const Dialect& dialect, RunOptions& options);

}  // namespace convene::mpiexec
