// What steers a launcher besides its flags: MCA parameters, and variables such as HYDRA_HOST_FILE.
#pragma once

#include "client/cli/mpiexec/dialect.h"
#include "client/cli/mpiexec/rules.h"
#include "client/cli/options/arguments.h"

namespace convene::mpiexec {

// The launcher's environment, and then what the line sets for all ranks.
Words steering_variables(const Arguments& line);

// Adds to what the flags have shown: the variables that choose hosts or place ranks, the program's
// library, and what is installed.
void settle_dialect(const Arguments& line, Dialect& dialect);

// `line`, after the flags that the settings of its launcher mean. Its own flags therefore win.
Arguments with_settings(const Arguments& line, const Dialect& dialect);

// The variables that carry --mca and --pmixmca to the ranks.
Words parameter_variables(const Arguments& line);

}  // namespace convene::mpiexec
