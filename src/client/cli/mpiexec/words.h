// From the words of a line, or of a configfile, to flags as flags.h spells them.
#pragma once

#include "client/cli/mpiexec/dialect.h"
#include "client/cli/options/arguments.h"

namespace convene::mpiexec {

// The flags and operands of each program. A flag that takes a name and a value has them as
// NAME=VALUE. Throws for a flag that convene does not honour.
std::vector<Arguments> read_sections(std::span<const std::string> words, Dialect& dialect);

}  // namespace convene::mpiexec
