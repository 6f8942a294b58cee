#pragma once

#include "client/cli/options/arguments.h"

namespace convene::mpiexec {

// The flags and operands of each program, by the names in flags.h. A flag that takes a name and a
// value has them as NAME=VALUE. Throws for a flag that convene does not honour.
std::vector<Arguments> read_sections(std::span<const std::string> words);

}  // namespace convene::mpiexec
