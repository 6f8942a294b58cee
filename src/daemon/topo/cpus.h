#pragma once

#include "common/wire/binding.h"
#include "daemon/topo/machine.h"

namespace convene::topo {

// The CPUs of each rank. `homes` is empty, or has for each rank the CPUs near its GPUs.
// Throws, saying what was asked and what is there, if the request cannot be met.
std::vector<CpuSet> assign_cpus(const Machine& machine, const wire::BindRequest& request,
                                const std::vector<CpuSet>& homes);

// The same for a policy with domains. A NUMA node takes a block of ranks, unless `map_by` names
// parts to go round; with cores or hardware threads the domains are taken in order.
std::vector<CpuSet> assign_domains(const Machine& machine, const wire::BindRequest& request);

// Reorders the ranks' CPUs so that consecutive ranks go round the parts that `rank_by` names.
void renumber(const Machine& machine, std::string_view rank_by, std::vector<CpuSet>& cpus);

// Whether a rank is bound to CPUs of its own, and not to a part that is meant to be shared.
bool reserves_cpus(const wire::BindingPolicy& policy);

// All the hardware threads of the cores that `cpus` touch.
CpuSet whole_cores(const Machine& machine, const CpuSet& cpus);

// The parts that --map-by or --bind-to names. Throws if the host has none.
const std::vector<Part>& parts_named(const Machine& machine, std::string_view name);

}  // namespace convene::topo
