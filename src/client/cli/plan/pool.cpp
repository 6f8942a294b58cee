#include "client/cli/plan/pool.h"

#include <algorithm>

#include "client/cli/plan/exclusions.h"
#include "client/cli/plan/hardware.h"
#include "client/cli/plan/plan.h"
#include "common/base/error.h"
#include "common/base/host_match.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"

namespace convene {
namespace {

HostIndex member_named(const wire::TreeState& pool, const std::string& name) {
  const std::optional<HostIndex> host = find_pool_host(pool, name);
  if (!host || !is_member(pool.hosts[*host])) fail("{} is not in pool {}", name, pool.pool);
  return *host;
}

bool fixes_each_ranks_host(const HostOptions& options, const wire::JobSpec& job) {
  const auto has_own_hosts = [](const wire::Program& program) { return !program.hosts.empty(); };
  return (options.in_order && !read_listed_hosts(options).empty()) ||
         job.binding.cpu_map_is_global || std::ranges::any_of(job.programs, has_own_hosts);
}

void place_on_members(const wire::TreeState& pool, HostOptions options, wire::JobSpec& job) {
  if (job.binding.sets_rank_count())
    fail("a job that queues needs one list of hosts if their hardware decides its size");
  const bool lists_hosts = !read_listed_hosts(options).empty();
  for (const wire::HostSummary& host : pool.hosts) {
    if (!lists_hosts && is_member(host)) options.file.add({.name = host.name, .slots = host.slots});
  }
  options.launcher = wire::kSshLauncher.name;  // so that this host counts once, as in any pool
  const wire::TreeSpec planned = plan_job(options, job);
  const Placement placement = std::exchange(job.placement, {});
  for (const Placement::Block& block : placement.blocks()) {
    for (HostIndex host = block.first_host; host < block.first_host + block.hosts; ++host) {
      job.placement.append(member_named(pool, planned.hosts[host].name), block.ranks_each);
    }
  }
}

void ask_for_slots(const HostOptions& options, wire::JobSpec& job) {
  job.queues = true;
  job.wanted.round_robin = options.round_robin;
  job.wanted.rank_order = static_cast<std::uint8_t>(options.rank_order);
}

}  // namespace

std::string describe_capacity(const wire::TreeState& pool) {
  std::size_t members = 0;
  std::size_t slots = 0;
  for (const wire::HostSummary& host : pool.hosts) {
    if (!is_member(host) || host.state != wire::HostState::up) continue;
    ++members;
    slots += host.slots;
  }
  return counted(slots, "slot") + " on " + counted(members, "host");
}

wire::TreeState give_each_gpu_a_slot(Control& control, const wire::TreeState& pool,
                                     const HostSet& hosts) {
  wire::TreeSpec tree;
  for (const wire::HostSummary& host : pool.hosts) tree.hosts.push_back({host.name});
  const wire::BindRequest question{.policy = {.rank_per_gpu = true}, .env = current_environment()};
  const std::vector<wire::BindResult> answers = ask_binding(control, tree, question, hosts);
  wire::Resize order{.slot_per_gpu = true, .hosts = hosts};
  for (const HostIndex host : hosts) {
    if (answers[host].slots == 0) fail("--ppn gpu: {} has no GPU", tree.hosts[host].name);
    order.slots.push_back(answers[host].slots);
  }
  return control.call<wire::TreeState>(order, kForever).value();
}

std::optional<HostIndex> find_pool_host(const wire::TreeState& pool, const std::string& name) {
  // Under Slurm the root only leads, and its host may be listed once more.
  const HostIndex first = wire::launcher_traits(pool.launcher).is_job_step ? 1 : 0;
  const auto name_of = [&](std::size_t i) { return std::string_view(pool.hosts[first + i].name); };
  auto found = match_host(name, pool.hosts.size() - first, name_of);
  if (!found && ThisHost().is_called(name))
    found = match_host(host_name(), pool.hosts.size() - first, name_of);
  return found ? std::optional<HostIndex>(first + *found) : std::nullopt;
}

void aim_at_pool(const wire::TreeState& pool, const HostOptions& options, wire::JobSpec& job) {
  ask_for_slots(options, job);
  wire::HostRequest& wanted = job.wanted;
  const std::vector<ListedHost> listed = read_listed_hosts(options).hosts();
  bool counts_are_the_pools = true;
  bool counts_are_alike = true;
  HostSet unlisted = listed.empty() ? HostSet() : HostSet::span(0, pool.hosts.size());
  for (const ListedHost& host : listed) {
    const HostIndex member = member_named(pool, host.name);
    if (!unlisted.contains(member)) continue;  // it has come up under another of its names
    wanted.order.push_back(member);
    unlisted.remove(member);
    counts_are_the_pools &= !host.slots || host.slots == pool.hosts[member].slots;
    counts_are_alike &= host.slots == listed.front().slots;
  }
  Exclusions exclusions(options);
  wanted.excluded = unlisted;
  if (!listed.empty()) wanted.excluded.add_span(pool.hosts.size(), limits::kHosts);  // it may grow
  for (HostIndex host = 0; host < pool.hosts.size(); ++host) {
    if (exclusions.covers(pool.hosts[host].name)) wanted.excluded.add(host);
  }
  if (fixes_each_ranks_host(options, job) || (!counts_are_the_pools && !counts_are_alike)) {
    return place_on_members(pool, options, job);
  }
  exclusions.warn_of_unmatched();
  wanted.host_count = options.host_count;
  wanted.ranks_per_host = options.ranks_per_host > 0 || counts_are_the_pools
                              ? options.ranks_per_host
                              : *listed.front().slots;
}

wire::TreeSpec plan_array(const HostOptions& options, wire::JobSpec& job) {
  ask_for_slots(options, job);
  const bool is_fixed =
      job.binding.cpu_map_is_global ||
      std::ranges::any_of(job.programs, [](const auto& program) { return !program.hosts.empty(); });
  if (!is_fixed) return plan_tree(options);
  wire::TreeSpec tree = plan_job(options, job);
  for (const HostIndex host : job.placement.hosts()) {
    tree.hosts[host].slots = std::max(tree.hosts[host].slots, job.placement.ranks_on(host).size());
  }
  return tree;
}

void confine_to_job(const wire::TreeState& pool, const wire::JobSummary& job,
                    HostOptions& options) {
  if (!options.file.empty()) return;
  for (const HostIndex host : job.placement.nodes()) {
    const std::uint32_t slots =
        job.placement.ranks_on(host).size() * std::max(job.cpus_per_rank, 1U);
    options.file.add({.name = pool.hosts[host].name, .slots = slots});
  }
}

}  // namespace convene
