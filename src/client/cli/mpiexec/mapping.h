#pragma once

#include "client/cli/launch/run_options.h"
#include "client/cli/options/arguments.h"

namespace convene::mpiexec {

// Translates --map-by, --bind-to and their kin, in Open MPI's grammar or Hydra's.
void read_mapping(const Arguments& arguments, RunOptions& options);

}  // namespace convene::mpiexec
