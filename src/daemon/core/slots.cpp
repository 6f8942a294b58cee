#include "daemon/core/slots.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::core {

Slots::Slots(const wire::TreeSpec& tree)
    : tree_(tree), starting_(RankSet::span(0, static_cast<HostIndex>(tree.hosts.size()))) {
  for (const wire::Host& host : tree.hosts) {
    hosts_.push_back({.name = host.name, .slots = host.slots});
  }
}

void Slots::mark_up(HostIndex host, std::uint32_t cpus) {
  if (!starting_.contains(host)) return;
  starting_.remove(host);
  hosts_[host].state = wire::HostState::up;
  if (tree_.hosts[host].slot_per_cpu) hosts_[host].slots = cpus;
}

void Slots::mark_lost(const HostSet& hosts, const std::string& problem) {
  starting_ = starting_.minus(hosts);
  lost_.add(hosts);
  for (const HostIndex host : hosts) {
    hosts_[host].state = wire::HostState::lost;
    hosts_[host].problem = problem;
  }
}

std::uint32_t Slots::slots_per_rank(HostIndex host, const wire::JobSpec& spec) const {
  return tree_.hosts[host].slot_per_cpu ? std::max(spec.binding.cpus_per_rank, 1U) : 1;
}

// How many of the job's ranks the host can take.
std::uint32_t Slots::room_on(HostIndex host, const wire::JobSpec& spec, bool when_empty) const {
  const wire::HostSummary& state = hosts_[host];
  const std::vector<std::string>& wanted = spec.programs.front().hosts;
  if (state.state != wire::HostState::up) return 0;
  if (!wanted.empty() && std::find(wanted.begin(), wanted.end(), state.name) == wanted.end()) {
    return 0;
  }
  const std::uint32_t busy = when_empty ? 0 : std::min(state.busy, state.slots);
  const std::uint32_t room = (state.slots - busy) / slots_per_rank(host, spec);
  if (spec.ranks_per_host == 0) return room;
  return room >= spec.ranks_per_host ? spec.ranks_per_host : 0;
}

void Slots::size_to_fit(wire::JobSpec& spec) const {
  std::uint64_t capacity = 0;
  for (HostIndex host = 0; host < hosts_.size(); ++host) capacity += room_on(host, spec, true);
  capacity = std::min<std::uint64_t>(capacity, limits::kRanks);
  for (wire::Program& program : spec.programs) {
    const std::uint64_t left = capacity - std::min(capacity, ranks_asked(spec.programs));
    if (program.count == 0) program.count = std::max(static_cast<std::uint32_t>(left), 1U);
  }
  if (ranks_asked(spec.programs) <= capacity) return;
  fail("the job can never fit: it has {} ranks{}, and the hosts{} have slots for {}",
       ranks_asked(spec.programs),
       spec.ranks_per_host > 0 ? fmt::format(", {} to a host", spec.ranks_per_host) : "",
       lost_.empty() ? "" : " that are left", capacity);
}

std::optional<Placement> Slots::place_on_free_slots(const wire::JobSpec& spec) const {
  const std::uint64_t wanted = ranks_asked(spec.programs);
  std::vector<std::pair<HostIndex, std::uint32_t>> rooms;
  std::uint64_t total = 0;
  for (HostIndex host = 0; host < hosts_.size() && (spec.round_robin || total < wanted); ++host) {
    if (const std::uint32_t room = room_on(host, spec, false)) {
      rooms.emplace_back(host, room);
      total += room;
    }
  }
  if (total < wanted) return std::nullopt;
  Placement placement;
  while (placement.size() < wanted) {
    for (auto& [host, room] : rooms) {
      const auto left = static_cast<std::uint32_t>(wanted - placement.size());
      const std::uint32_t ranks = std::min({room, left, spec.round_robin ? 1 : left});
      placement.append(host, ranks);
      room -= ranks;
    }
  }
  return placement;
}

// By its whole name if possible, since hosts of two domains may share the short one.
HostIndex Slots::host_named(const std::string& name, HostIndex caller) const {
  const std::string wanted = lower_case(name);
  std::optional<HostIndex> alike;
  for (HostIndex host = 0; host < hosts_.size(); ++host) {
    const std::string known = lower_case(hosts_[host].name);
    if (known == wanted) return host;
    if (!alike && short_host_name(known) == short_host_name(wanted)) alike = host;
  }
  if (!alike && wanted != "localhost") fail("'{}' is not one of the job's hosts", excerpt(name));
  return alike.value_or(caller);
}

std::vector<HostIndex> Slots::candidates(const wire::Program& program, HostIndex caller) const {
  std::vector<HostIndex> hosts;
  for (const std::string& name : program.hosts) {
    hosts.push_back(host_named(name, caller));
    if (lost_.contains(hosts.back())) fail("{} has been lost", hosts_[hosts.back()].name);
  }
  for (HostIndex host = 0; program.hosts.empty() && host < hosts_.size(); ++host) {
    const bool runs_ranks = hosts_[host].slots > 0 || hosts_[host].busy > 0;
    if (runs_ranks && !lost_.contains(host)) hosts.push_back(host);
  }
  if (hosts.empty()) hosts.push_back(caller);
  return hosts;
}

Placement Slots::place_on_least_busy(const wire::JobSpec& spec, HostIndex caller) const {
  if (ranks_asked(spec.programs) > limits::kRanks) {
    fail("a job can have at most {} ranks", limits::kRanks);
  }
  Placement placement;
  for (const wire::Program& program : spec.programs) {
    std::set<std::pair<std::int64_t, HostIndex>> by_load;
    for (const HostIndex host : candidates(program, caller)) {
      const std::int64_t busy = hosts_[host].busy + placement.ranks_on(host).size();
      by_load.emplace(busy - hosts_[host].slots, host);
    }
    std::map<HostIndex, std::uint32_t> shares;
    for (std::uint32_t i = 0; i < program.count; ++i) {
      const auto [load, host] = by_load.extract(by_load.begin()).value();
      ++shares[host];
      by_load.emplace(load + 1, host);
    }
    for (const auto& [host, ranks] : shares) placement.append(host, ranks);
  }
  return placement;
}

void Slots::count(const wire::JobSpec& spec, int sign) {
  for (const Placement::Block& block : spec.placement.blocks()) {
    for (HostIndex host = block.first_host; host < block.first_host + block.hosts; ++host) {
      hosts_[host].busy += sign * block.ranks_each * slots_per_rank(host, spec);
    }
  }
}

}  // namespace convene::core
