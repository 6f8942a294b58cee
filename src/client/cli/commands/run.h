#pragma once

#include "client/cli/launch/run_options.h"

namespace convene {

extern const Command kRunCommand;

// For any command that takes the words of `convene run`.
RunOptions read_run_options(const Arguments& arguments);

}  // namespace convene
