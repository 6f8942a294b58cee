// Which of the visible GPUs a job takes, and which of those each rank gets.
#pragma once

#include "common/wire/binding.h"
#include "daemon/topo/gpus.h"

namespace convene::topo {

using Devices = std::vector<VisibleGpus::Device>;

// The GPUs from which the ranks get theirs. None is held by another job of the tree, and those of
// the user's other runs come only when the idle ones are too few. Throws if there are too few.
Devices usable_gpus(const VisibleGpus& gpus, const wire::BindRequest& request);

// For each rank, the CPUs near the GPUs that it will use; none unless GPUs decide where ranks go.
std::vector<CpuSet> homes_of(const wire::BindRequest& request, Devices devices);

// Fills in the `gpus` of ranks that have their CPUs. Gives the ids of all that the job now has.
std::vector<std::string> deal_gpus(const wire::BindingPolicy& policy, const Devices& devices,
                                   std::vector<wire::RankBinding>& ranks);

}  // namespace convene::topo
