// What ranks take over from the process that launches them, as its children would.
#pragma once

#include "common/wire/job.h"

namespace convene {

// Fills in the environment and its policy, the directory, the limits and the umask.
void describe_surroundings(wire::JobSpec& job);

bool standard_input_is_null();

}  // namespace convene
