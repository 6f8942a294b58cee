#pragma once

#include "client/cli/launch/run_options.h"

namespace convene {

// Runs the job to its end and gives the exit status. Throws Error if it cannot begin.
int run_job(RunOptions options);

}  // namespace convene
