#include "daemon/topo/bind.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/cpu_quota.h"
#include "daemon/topo/cpus.h"
#include "daemon/topo/gpu_choice.h"
#include "daemon/topo/location.h"

namespace convene::topo {
namespace {

std::uint32_t count_slots(const Machine& machine, const wire::BindingPolicy& policy,
                          const VisibleGpus& gpus) {
  std::uint64_t slots = 0;
  if (policy.rank_per_gpu) {
    slots = gpus.devices().size() / std::max(policy.gpus_per_rank, 1U);
  } else if (policy.ranks_per_object > 0) {
    slots = std::uint64_t{policy.ranks_per_object} * parts_named(machine, policy.map_by).size();
  } else if (!policy.slot_part.empty()) {
    const std::size_t parts = std::min<std::size_t>(parts_named(machine, policy.slot_part).size(),
                                                    cpu_quota().value_or(UINT32_MAX));
    slots = std::max<std::size_t>(parts / std::max(policy.cpus_per_rank, 1U), 1);
  }
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(slots, limits::kRanks));
}

// Whether a binding that the user did not ask for is safe. A scheduler's CPUs per task bind only
// ranks that fill the CPUs we were given: spare ones may be another job's, or another launch's in
// the same job. A launcher's default binds only while each rank can have a seat of its own.
bool default_fits(const Machine& machine, const wire::BindRequest& request) {
  const wire::BindingPolicy& policy = request.policy;
  const std::size_t cores = machine.parts(Level::core).size();
  if (policy.cpus_per_rank > 0) {
    const std::uint64_t wanted = std::uint64_t{request.ranks} * policy.cpus_per_rank;
    return wanted >= cores && wanted <= machine.cpus.size();
  }
  if (policy.domain_cpus > 0 && policy.overload) return true;
  const bool counts_threads = policy.bind_to == "hwthread" || policy.domain_cpus > 0;
  return request.ranks <= (counts_threads ? machine.cpus.size() : cores);
}

std::vector<CpuSet> follow_map(const Machine& machine, const wire::BindRequest& request) {
  const std::vector<std::string>& map = request.policy.cpu_map;
  std::vector<CpuSet> cpus;
  for (std::uint32_t rank = 0; rank < request.ranks; ++rank) {
    cpus.push_back(cpus_at(machine, map[rank % map.size()]));
  }
  return cpus;
}

// An empty set for a rank that is not bound.
std::vector<CpuSet> place_ranks(const Machine& machine, const wire::BindRequest& request,
                                const std::vector<CpuSet>& homes) {
  const wire::BindingPolicy& policy = request.policy;
  std::vector<CpuSet> cpus(request.ranks, policy.cpu_set.empty() ? CpuSet() : machine.cpus);
  if (policy.bind_to == "none" || (policy.optional && !default_fits(machine, request))) return cpus;
  if (policy.domain_cpus > 0) return assign_domains(machine, request);
  if (!policy.map_by.empty() || !policy.bind_to.empty() || policy.cpus_per_rank > 0) {
    return assign_cpus(machine, request, homes);
  }
  for (std::size_t rank = 0; rank < homes.size() && policy.gpus_per_rank > 0; ++rank) {
    const CpuSet near = homes[rank].intersection(machine.cpus);
    if (!near.empty() && near != machine.cpus) cpus[rank] = near;
  }
  return cpus;
}

// The host less what the tree's other jobs have reserved. A core of which they have one thread is
// left out whole, unless this job too counts threads.
Machine unreserved_part(const Machine& machine, const wire::BindRequest& request) {
  const wire::BindingPolicy& policy = request.policy;
  CpuSet reserved = request.held.reserved_cpus;
  if (policy.bind_to == "core" || policy.map_by == "core")
    reserved = whole_cores(machine, reserved);
  return machine.within(machine.cpus.minus(reserved));
}

std::vector<CpuSet> choose_cpus(const Machine& machine, const wire::BindRequest& request,
                                const std::vector<CpuSet>& homes) {
  const wire::BindingPolicy& policy = request.policy;
  const bool keeps_off = reserves_cpus(policy) && !policy.overload && !policy.optional;
  const bool is_mapped = !policy.cpu_map.empty();
  const Machine free = keeps_off && !is_mapped ? unreserved_part(machine, request) : machine;
  std::vector<CpuSet> cpus;
  if (!free.cpus.empty())
    cpus = is_mapped ? follow_map(free, request) : place_ranks(free, request, homes);
  const auto is_taken = [&](const CpuSet& own) {
    return own.intersects(request.held.reserved_cpus);
  };
  if (free.cpus.empty() || (keeps_off && std::ranges::any_of(cpus, is_taken))) {
    fail("other jobs have {}", request.held.reserved_cpus.describe("CPU"));
  }
  if (!policy.rank_by.empty() && !is_mapped) renumber(machine, policy.rank_by, cpus);
  return cpus;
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

wire::BindResult bind_now(const Machine& host, const wire::BindRequest& request) {
  const wire::BindingPolicy& policy = request.policy;
  const Machine machine =
      policy.cpu_set.empty() ? host : host.within(cpus_at(host, policy.cpu_set));
  const VisibleGpus gpus(machine, request.env);
  wire::BindResult result{.slots = count_slots(machine, policy, gpus)};
  if (request.ranks == 0) return result;
  if (policy.rank_per_gpu && result.slots == 0) {
    fail("--ppn gpu needs a GPU for a rank, but the host has {}", gpus.describe());
  }
  const Devices devices = usable_gpus(gpus, request);
  for (const CpuSet& cpus : choose_cpus(machine, request, homes_of(request, devices))) {
    wire::RankBinding& rank = result.ranks.emplace_back(
        wire::RankBinding{.cpus = cpus, .locality = machine.locality_of(cpus)});
    if (policy.membind || request.dry_run) rank.numa_nodes = machine.memories_near(cpus);
    result.claim.cpus.add(cpus);
  }
  if (reserves_cpus(policy) && !policy.optional) result.claim.reserved_cpus = result.claim.cpus;
  result.claim.gpus = deal_gpus(policy, devices, result.ranks);
  for (wire::RankBinding& rank : result.ranks) {
    if (!rank.gpus.empty()) rank.env = gpus.variables_for(rank.gpus);
    // As in hwloc itself, binding to a made-up topology does nothing.
    if (!machine.is_real && !request.dry_run) rank.cpus = rank.numa_nodes = {};
  }
  if (request.dry_run) result.cores = summarize_cores(host);
  return result;
}

}  // namespace

wire::BindResult bind_ranks(const Machine& machine, const wire::BindRequest& request) {
  try {
    return bind_now(machine, request);
  } catch (const Error& error) {
    wire::BindRequest alone = request;
    alone.held = {};
    bind_now(machine, alone);  // throws if waiting would not help
    return {.error = error.what(), .must_wait = true};
  }
}

}  // namespace convene::topo
