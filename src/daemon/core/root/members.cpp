#include "daemon/core/root/members.h"

#include <utility>

#include "common/base/listing.h"

namespace convene::core {
namespace {

// Not at once: a daemon is often stopped because its host is about to go down.
constexpr Millis kFirstRetry = 2000;
constexpr std::uint32_t kMostDoublings = 4;
constexpr Millis kHurriedRetry = 1000;

}  // namespace

Members::Members(const wire::TreeSpec& tree) : tree_(tree) {
  for (const wire::Host& host : tree.hosts) {
    (host.spare ? spares_ : awaited_).add(size());
    add(host);
  }
}

void Members::add(const wire::Host& host) {
  starting_.add(size());
  hosts_.push_back({.name = host.name, .slots = host.slots});
  ++epoch_;
}

void Members::mark_up(HostIndex host, std::uint32_t cpus) {
  if (!starting_.contains(host)) return;
  starting_.remove(host);
  awaited_.remove(host);
  untried_.remove(host);
  wire::HostSummary& member = hosts_[host];
  if (tree_.hosts[host].slot_per_cpu && !has_been_up(host)) member.slots = cpus;
  member.state = wire::HostState::up;
  member.cpus = std::max(cpus, 1U);
  member.problem.clear();
  tries_.erase(host);
  for (auto& [hosts, cause] : losses_) hosts.remove(host);
  std::erase_if(losses_, [](const auto& loss) { return loss.first.empty(); });
  ++epoch_;
}

void Members::on_heard_from(HostIndex host) {
  if (!silent_.contains(host)) return;
  silent_.remove(host);
  ++epoch_;
}

// A host that fails to come back keeps the cause of its loss.
void Members::mark_lost(const HostSet& hosts, wire::Cause cause) {
  for (const HostIndex host : hosts) {
    if (hosts_[host].state == wire::HostState::starting) untried_.add(host);
  }
  untried_.remove(hosts.front());
  for (HostSet* set : {&awaited_, &starting_, &leaving_, &silent_, &draining_})
    *set = set->minus(hosts);
  lost_.add(hosts);
  HostSet news;
  for (const HostIndex host : hosts) {
    if (std::exchange(hosts_[host].state, wire::HostState::lost) != wire::HostState::lost)
      news.add(host);
    hosts_[host].problem = cause.detail;
  }
  if (!news.empty()) losses_.emplace_back(std::move(news), std::move(cause));
}

void Members::set_drained(HostIndex host, bool is_drained) {
  hosts_[host].drained = is_drained;
  draining_.remove(host);
  if (is_drained && !lost_.contains(host)) draining_.add(host);
  retries_.cancel(host);
  ++epoch_;
}

void Members::retry_later(const HostSet& hosts, Millis now) {
  for (const HostIndex host : hosts) {
    if (!hosts_[host].drained)
      retries_.set(host, now + (kFirstRetry << std::min(tries_[host], kMostDoublings)));
  }
}

void Members::retry_soon(const HostSet& hosts, Millis now) {
  for (const HostIndex host : hosts.intersection(lost_)) {
    if (!hosts_[host].drained) retries_.set(host, tries_[host] == 0 ? now : now + kHurriedRetry);
  }
}

HostSet Members::take_due_retries(Millis now) {
  HostSet due;
  while (const auto host = retries_.take_due(now)) due.add(*host);
  return due;
}

void Members::revive(const HostSet& hosts) {
  lost_ = lost_.minus(hosts);
  starting_.add(hosts);
  for (const HostIndex host : hosts) {
    retries_.cancel(host);
    ++tries_[host];
  }
}

HostSet Members::absent() const {
  HostSet hosts;
  for (const HostSet* set : {&lost_, &starting_, &leaving_, &silent_}) {
    for (const HostIndex host : *set) {
      if (is_absent(host)) hosts.add(host);
    }
  }
  return hosts;
}

wire::Cause Members::loss_of(const HostSet& hosts) const {
  for (const auto& [lost, cause] : losses_) {
    if (lost.intersects(hosts)) return cause;
  }
  return {};
}

wire::Cause Members::first_loss() const {
  return loss_of(HostSet::span(0, size()).minus(spares_));
}

std::string Members::names_of(const HostSet& hosts) const {
  constexpr std::size_t kShown = 6;
  return name_some(
      hosts, [&](HostIndex host) { return hosts_[host].name; }, kShown);
}

}  // namespace convene::core
