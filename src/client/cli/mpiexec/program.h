#pragma once

#include "client/cli/options/arguments.h"
#include "common/wire/job.h"

namespace convene::mpiexec {

// One program, from its own flags. Its own variables win over `common_variables`.
wire::Program read_program(const Arguments& section,
                           const std::vector<std::string>& common_variables);

}  // namespace convene::mpiexec
