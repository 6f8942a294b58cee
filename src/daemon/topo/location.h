// Locations: the text by which a rankfile, a CPU map or --cpu-set names CPUs. wire::BindingPolicy
// describes the syntax.
#pragma once

#include "daemon/topo/machine.h"

namespace convene::topo {

// Throws if the text is malformed, or names a part that is not there or that the job may not use.
CpuSet cpus_at(const Machine& machine, std::string_view location);

}  // namespace convene::topo
