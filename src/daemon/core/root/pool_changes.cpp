#include "daemon/core/root/pool_changes.h"

#include "common/base/error.h"
#include "common/wire/launchers.h"

namespace convene::core {

// A host with no count gets the one that all others were given, if there is one.
wire::Host PoolChanges::with_slots(wire::Host host) const {
  if (host.slots > 0 || resources_.has_slot_per_gpu()) return host;
  std::set<std::uint32_t> counts;
  for (const wire::Host& other : context_.tree->hosts) {
    if (other.slots > 0) counts.insert(other.slot_per_cpu ? 0 : other.slots);
  }
  host.slot_per_cpu = counts.size() != 1 || counts.contains(0);
  host.slots = host.slot_per_cpu ? 1 : *counts.begin();
  return host;
}

void PoolChanges::grow(const Request& request, const wire::Grow& order) {
  std::vector<wire::Host>& all = context_.tree->hosts;
  if (context_.tree->pool.empty()) fail("only a pool can grow");
  if (all.size() + order.hosts.size() > limits::kHosts)
    fail("a pool can have at most {} hosts", limits::kHosts);
  // Under Slurm the root's host takes part through a daemon of its own, in a job step.
  std::map<std::string, HostIndex> indices;
  for (HostIndex host = wire::launcher_traits(context_.tree->launcher).is_job_step ? 1 : 0;
       host < all.size(); ++host)
    indices[all[host].name] = host;
  for (const wire::Host& host : order.hosts) {
    if (indices.contains(host.name) && members_.leaving().contains(indices.at(host.name)))
      fail("{} is just leaving the pool; try again in a moment", host.name);
  }
  Growth growth{request};
  wire::Revive start;
  for (const wire::Host& asked : order.hosts) {
    const auto [entry, is_new] = indices.try_emplace(asked.name, members_.size());
    const HostIndex host = entry->second;
    const wire::Host complete = with_slots(asked);
    growth.hosts.add(host);
    if (is_new) {
      members_.add(all.emplace_back(start.added.emplace_back(complete)));
      resources_.add_host();
    } else if (asked.slots > 0 || members_.hosts()[host].slots == 0) {
      all[host].slot_per_cpu = complete.slot_per_cpu;
      members_.set_slots(host,
                         complete.slot_per_cpu ? members_.hosts()[host].cpus : complete.slots);
    }
    if (is_new || members_.hosts()[host].drained) growth.joining.add(host);
    if (is_new || members_.lost().contains(host)) start.hosts.add(host);
    members_.set_drained(host, false);
  }
  members_.revive(start.hosts);
  if (!start.hosts.empty()) context_.send(kRootHost, start);
  growths_.push_back(std::move(growth));
}

void PoolChanges::check_members(const HostSet& hosts) const {
  if (!hosts.empty() && hosts.back() >= members_.size()) fail("the pool has no such host");
}

void PoolChanges::drain(const HostSet& hosts) {
  if (context_.tree->pool.empty()) fail("only a pool's hosts can be drained");
  check_members(hosts);
  for (const HostIndex host : hosts) members_.set_drained(host, true);
}

void PoolChanges::resize(const wire::Resize& order) {
  if (order.slots.size() != order.hosts.size()) fail("each host needs a count of slots");
  check_members(order.hosts);
  auto slots = order.slots.begin();
  for (const HostIndex host : order.hosts) members_.set_slots(host, *slots++);
  if (order.slot_per_gpu) resources_.set_slot_per_gpu();
}

// A job that runs elsewhere would be cut off from its launcher or its log, if these are here.
bool PoolChanges::is_in_use(HostIndex host) const {
  return resources_.busy_slots(host) > 0 || !viewers_.clients_on(HostSet::only(host)).empty() ||
         !records_.recorders_on(HostSet::only(host)).empty();
}

std::vector<Request> PoolChanges::advance() {
  for (const HostIndex host :
       members_.draining().minus(members_.leaving()).minus(members_.starting())) {
    if (host == kRootHost || is_in_use(host)) continue;
    members_.mark_leaving(host);
    context_.send(host, wire::Leave{});
  }
  std::vector<Request> done;
  std::erase_if(growths_, [&](Growth& growth) {
    for (const HostIndex host : growth.joining.intersection(members_.lost()))
      members_.set_drained(host, true);
    growth.hosts = growth.hosts.intersection(members_.starting());
    if (growth.hosts.empty()) done.push_back(growth.request);
    return growth.hosts.empty();
  });
  return done;
}

}  // namespace convene::core
