#include "daemon/topo/bind.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/topo/cpus.h"
#include "daemon/topo/gpus.h"

namespace convene::topo {
namespace {

using Device = VisibleGpus::Device;

std::uint32_t count_slots(const Machine& machine, const wire::BindingPolicy& policy,
                          const VisibleGpus& gpus) {
  std::uint64_t slots = 0;
  if (policy.rank_per_gpu) {
    slots = gpus.devices().size() / std::max(policy.gpus_per_rank, 1U);
    if (slots == 0) fail("--ppn gpu needs a GPU for a rank, but the host has {}", gpus.describe());
  } else if (policy.ranks_per_object > 0) {
    slots = std::uint64_t{policy.ranks_per_object} * parts_named(machine, policy.map_by).size();
  }
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(slots, limits::kRanks));
}

// A scheduler's CPUs per task bind only ranks that fill the CPUs we were given. Spare ones may be
// another job's, or another launch's in the same job.
bool fills_host(const Machine& machine, const wire::BindRequest& request) {
  const std::uint64_t wanted = std::uint64_t{request.ranks} * request.policy.cpus_per_rank;
  return wanted >= machine.parts(Level::core).size() && wanted <= machine.cpus.size();
}

// The CPUs near the GPUs that each rank will use, if GPUs are to decide where ranks go.
std::vector<CpuSet> homes_of(const wire::BindRequest& request, std::vector<Device> devices) {
  const wire::BindingPolicy& policy = request.policy;
  if (!policy.uses_gpus() || !policy.map_by.empty() || devices.empty()) return {};
  // With --ppn gpu alone, local rank N uses device N.
  if (policy.gpus_per_rank > 0) std::ranges::stable_sort(devices, std::less(), &Device::near);
  const std::uint32_t each = std::max(policy.gpus_per_rank, 1U);
  std::vector<CpuSet> homes(request.ranks);
  for (std::uint32_t i = 0; i < request.ranks * each; ++i) {
    homes[i / each].add(devices[i % devices.size()].near);
  }
  return homes;
}

std::vector<CpuSet> choose_cpus(const Machine& machine, const wire::BindRequest& request,
                                const std::vector<CpuSet>& homes) {
  const wire::BindingPolicy& policy = request.policy;
  std::vector<CpuSet> cpus(request.ranks);
  if (policy.bind_to == "none" || (policy.optional && !fills_host(machine, request))) return cpus;
  if (!policy.map_by.empty() || !policy.bind_to.empty() || policy.cpus_per_rank > 0) {
    return assign_cpus(machine, request, homes);
  }
  for (std::size_t rank = 0; rank < homes.size() && policy.gpus_per_rank > 0; ++rank) {
    const CpuSet near = homes[rank].intersection(machine.cpus);
    if (near != machine.cpus) cpus[rank] = near;
  }
  return cpus;
}

// Every rank takes the GPUs near its CPUs before any takes one that is not.
void deal_gpus(std::vector<Device> left, std::uint32_t each,
               std::vector<wire::RankBinding>& ranks) {
  for (const bool only_near : {true, false}) {
    for (wire::RankBinding& rank : ranks) {
      std::erase_if(left, [&](const Device& device) {
        if (rank.gpus.size() == each) return false;
        if (only_near && !device.near.intersects(rank.cpus)) return false;
        rank.gpus.push_back(device.name);
        return true;
      });
    }
  }
}

std::vector<wire::CoreSummary> summarize_cores(const Machine& machine) {
  const auto index_holding = [&](Level level, const Part& core) {
    for (const Part& part : machine.parts(level)) {
      if (part.cpus.intersects(core.cpus)) return part.index;
    }
    return 0U;
  };
  std::vector<wire::CoreSummary> cores;
  for (const Part& core : machine.parts(Level::core)) {
    cores.push_back({core.index, index_holding(Level::package, core),
                     index_holding(Level::numa, core), core.cpus});
  }
  return cores;
}

}  // namespace

wire::BindResult bind_ranks(const Machine& machine, const wire::BindRequest& request) {
  const std::uint32_t gpus_each = request.policy.gpus_per_rank;
  const VisibleGpus gpus(machine, request.env);
  wire::BindResult result{.slots = count_slots(machine, request.policy, gpus)};
  if (std::uint64_t{request.ranks} * gpus_each > gpus.devices().size()) {
    fail("cannot give {} {}{}: the host has {}", counted(request.ranks, "rank"),
         counted(gpus_each, "GPU"), request.ranks == 1 ? "" : " each", gpus.describe());
  }
  for (const CpuSet& cpus : choose_cpus(machine, request, homes_of(request, gpus.devices()))) {
    result.ranks.push_back({.cpus = cpus,
                            .numa_nodes = machine.memories_near(cpus),
                            .locality = machine.locality_of(cpus)});
  }
  if (gpus_each > 0) deal_gpus(gpus.devices(), gpus_each, result.ranks);
  for (wire::RankBinding& rank : result.ranks) {
    if (gpus_each > 0) rank.env = gpus.variables_for(rank.gpus);
    // As in hwloc itself, binding to a made-up topology does nothing.
    if (!machine.is_real && !request.dry_run) rank.cpus = rank.numa_nodes = {};
  }
  if (request.dry_run) result.cores = summarize_cores(machine);
  return result;
}

}  // namespace convene::topo
