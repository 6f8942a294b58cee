#pragma once

#include "common/wire/binding.h"
#include "daemon/topo/machine.h"

namespace convene::topo {

// The CPUs, memory and GPUs of a host's ranks, or the word that they must wait for what the tree's
// other jobs hold. Throws if the request can never be met.
wire::BindResult bind_ranks(const Machine& machine, const wire::BindRequest& request);

}  // namespace convene::topo
