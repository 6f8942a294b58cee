#include "client/cli/plan/plan.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/plan/host_choice.h"
#include "client/cli/plan/task_resources.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

Dealing dealing_of(const HostOptions& options) {
  if (options.round_robin) return Dealing::round_robin;
  if (options.wrap) return Dealing::wrap;
  return options.host_count > 0 && options.ranks_per_host == 0 ? Dealing::spread : Dealing::fill;
}

// What forbids more ranks than slots, if anything does.
std::string limit_of(const HostOptions& options, const wire::BindingPolicy& binding) {
  if (binding.rank_per_gpu) return "one for each GPU";
  if (binding.ranks_per_object > 0) {
    return fmt::format("{} per {}", binding.ranks_per_object, binding.map_by);
  }
  if (options.ranks_per_host > 0 && !options.wrap) {
    return fmt::format("{} per host", options.ranks_per_host);
  }
  return options.oversubscribes ? "" : "one for each slot";
}

void replace_slots(std::vector<Capacity>& hosts, const std::vector<std::uint32_t>& slots,
                   const wire::BindingPolicy& binding) {
  for (Capacity& host : hosts) {
    if (host.slots && !binding.slot_part.empty()) continue;
    host.slots = std::min(slots.at(host.host), host.max_slots.value_or(UINT32_MAX));
  }
}

// `slots`, if it is not empty, replaces those of the lists.
void place(const HostChoice& choice, const HostOptions& options,
           const std::vector<std::uint32_t>& slots, wire::JobSpec& job) {
  Capacities capacities{choice.common(), choice.of_programs(), limit_of(options, job.binding)};
  if (!slots.empty()) {
    replace_slots(capacities.common, slots, job.binding);
    for (std::vector<Capacity>& own : capacities.own) replace_slots(own, slots, job.binding);
  }
  job.placement = place_ranks(job.programs, capacities, dealing_of(options), options.rank_order);
}

}  // namespace

wire::TreeSpec plan_tree(const HostOptions& options) {
  const HostChoice choice(options, {});
  choice.exclusions().warn_of_unmatched();
  return choice.tree();
}

wire::TreeSpec plan_job(const HostOptions& options, wire::JobSpec& job) {
  const HostChoice choice(options, job.programs);
  choice.exclusions().warn_of_unmatched();
  wire::TreeSpec tree = choice.tree();
  for (wire::Host& host : tree.hosts) host.slot_per_cpu = false;
  if (job.binding.sets_rank_count()) return tree;
  place(choice, options, {}, job);
  apply_task_resources(choice, job);
  return tree;
}

void place_on_slots(const HostOptions& options, const std::vector<std::uint32_t>& slots,
                    wire::JobSpec& job) {
  place(HostChoice(options, job.programs), options, slots, job);
}

std::vector<std::string> hosts_of_ranks(const HostOptions& options) {
  wire::JobSpec job{.programs = {{}}};
  const HostChoice choice(options, job.programs);
  place(choice, options, {}, job);
  std::vector<std::string> names;
  for (Rank rank = 0; rank < job.size(); ++rank) {
    names.push_back(choice.tree().hosts[job.placement.host_of(rank)].name);
  }
  return names;
}

}  // namespace convene
