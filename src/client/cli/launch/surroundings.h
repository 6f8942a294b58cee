// What ranks take over from the process that launches them, as its children would.
#pragma once

#include "common/wire/job.h"

namespace convene {

// By the shell's name for it, because links and automounts may lead elsewhere on other hosts.
std::string working_directory();

// Fills in the environment, the directory, the limits and the umask.
void describe_surroundings(wire::JobSpec& job);

bool standard_input_is_null();

}  // namespace convene
