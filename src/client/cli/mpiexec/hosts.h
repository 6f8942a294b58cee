// Which hosts a line means, how many slots they have, and how they are reached.
#pragma once

#include "client/cli/launch/run_options.h"
#include "client/cli/mpiexec/dialect.h"

namespace convene::mpiexec {

// `options.job` has a program for each of the `sections`.
void read_hosts(const std::vector<Arguments>& sections, const Arguments& whole,
                const Dialect& dialect, RunOptions& options);

// Open MPI and Intel MPI give a host without a count one slot for each core. Call it last: the
// hosts are asked for their cores only if the answer can change the placement.
void count_cores_as_slots(const Arguments& whole, const Dialect& dialect, bool counts_threads,
                          RunOptions& options);

}  // namespace convene::mpiexec
