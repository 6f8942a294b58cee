#include "daemon/core/root/members.h"

#include "common/base/listing.h"

namespace convene::core {

Members::Members(const wire::TreeSpec& tree)
    : tree_(tree), starting_(HostSet::span(0, static_cast<HostIndex>(tree.hosts.size()))) {
  for (const wire::Host& host : tree.hosts) {
    hosts_.push_back({.name = host.name, .slots = host.slots});
  }
}

void Members::mark_up(HostIndex host, std::uint32_t cpus) {
  if (!starting_.contains(host)) return;
  starting_.remove(host);
  hosts_[host].state = wire::HostState::up;
  hosts_[host].cpus = cpus;
  if (tree_.hosts[host].slot_per_cpu) hosts_[host].slots = cpus;
}

void Members::mark_lost(const HostSet& hosts, wire::Cause cause) {
  starting_ = starting_.minus(hosts);
  leaving_ = leaving_.minus(hosts);
  lost_.add(hosts);
  for (const HostIndex host : hosts) {
    hosts_[host].state = wire::HostState::lost;
    hosts_[host].problem = cause.detail;
  }
  losses_.emplace_back(hosts, std::move(cause));
}

// Each loss is a whole subtree, and a later one may hold an earlier one.
HostSet Members::revive(const HostSet& wanted) {
  HostSet revived;
  for (const auto& [hosts, cause] : losses_) {
    if (hosts.intersects(wanted)) revived.add(hosts);
  }
  std::erase_if(losses_, [&](const auto& loss) { return loss.first.intersects(revived); });
  lost_ = lost_.minus(revived);
  starting_.add(revived);
  for (const HostIndex host : revived) {
    hosts_[host].state = wire::HostState::starting;
    hosts_[host].problem.clear();
  }
  return revived;
}

wire::Cause Members::loss_of(const HostSet& hosts) const {
  for (const auto& [lost, cause] : losses_) {
    if (lost.intersects(hosts)) return cause;
  }
  return {};
}

std::string Members::names_of(const HostSet& hosts) const {
  constexpr std::size_t kShown = 6;
  return name_some(hosts, [&](HostIndex host) { return hosts_[host].name; }, kShown);
}

}  // namespace convene::core
