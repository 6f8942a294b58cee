// Intel MPI's launcher pins every rank, as the variables I_MPI_PIN* tell it to.
#pragma once

#include "client/cli/options/arguments.h"
#include "common/base/index_set.h"
#include "common/wire/binding.h"

namespace convene::mpiexec {

void pin_as_intel(const Arguments& line, wire::BindingPolicy& binding);

// "3" or "0-7". Throws for more CPUs than a host can have.
IndexSet listed_cpus(std::string_view range);

}  // namespace convene::mpiexec
