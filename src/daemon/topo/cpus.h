#pragma once

#include "common/wire/binding.h"
#include "daemon/topo/machine.h"

namespace convene::topo {

// The CPUs of each rank. `homes` is empty, or has for each rank the CPUs near its GPUs.
// Throws, saying what was asked and what is there, if the request cannot be met.
std::vector<CpuSet> assign_cpus(const Machine& machine, const wire::BindRequest& request,
                                const std::vector<CpuSet>& homes);

// The parts that --map-by or --bind-to names. Throws if the host has none.
const std::vector<Part>& parts_named(const Machine& machine, std::string_view name);

}  // namespace convene::topo
