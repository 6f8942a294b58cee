#pragma once

#include "common/wire/binding.h"
#include "daemon/topo/machine.h"

namespace convene::topo {

// The CPUs, memory and GPUs of a host's ranks. Throws if the request cannot be met.
wire::BindResult bind_ranks(const Machine& machine, const wire::BindRequest& request);

}  // namespace convene::topo
