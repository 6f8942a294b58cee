// The programs of a line, with their counts, directories and variables.
#pragma once

#include "client/cli/mpiexec/dialect.h"
#include "client/cli/options/arguments.h"
#include "common/wire/job.h"

namespace convene::mpiexec {

std::vector<wire::Program> read_programs(const std::vector<Arguments>& sections,
                                         const Arguments& whole, const Dialect& dialect);

}  // namespace convene::mpiexec
