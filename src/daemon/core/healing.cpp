#include "daemon/core/healing.h"

#include <fmt/core.h>

#include <algorithm>

namespace convene::core {
namespace {

// Hosts whose own parent has not turned up either are taken in this last stretch.
constexpr Millis kLastCall = 1000;
// A host that can get through calls at least this often.
constexpr Millis kStillCalling = 500;

}  // namespace

bool can_outlive_a_host(const wire::JobSpec& spec) {
  return spec.keep_going || spec.attempt < spec.max_restarts;
}

Healing::Healing(Context& context) : context_(context) {
  for (const TreeShape::Branch& branch : context.shape.branches()) branches_[branch.child];
}

Admission Healing::admit_new(HostIndex host) {
  const TreeShape::Branch* hosts = context_.shape.branch_of(host);
  if (hosts == nullptr)
    return {Admission::refuse, {}, "it has given up on " + context_.name_of(host)};
  const Branch& branch = branches_.at(hosts->child);
  if (branch.state == Branch::orphaned) return {Admission::refuse, {}, "its parent has been lost"};
  if (host != hosts->child) return {Admission::pass_on, {hosts->child}};
  if (branch.state != Branch::starting)
    return {Admission::refuse, {}, context_.name_of(host) + " has already joined"};
  return {Admission::accept, {host, hosts->end, context_.shape.self(), branch.life}};
}

Admission Healing::admit_again(const wire::Place& caller) {
  const TreeShape& shape = context_.shape;
  Admission refusal{Admission::refuse, {}, "this host has been given up"};
  const auto life = lives_.find(caller.host);
  if (shape.is_root() &&
      (lost_.contains(caller.host) || caller.life != (life != lives_.end() ? life->second : 0)))
    return refusal;
  if (shape.branch_of(caller.host) == nullptr) return refusal;
  const TreeShape::Branch hosts = *shape.branch_of(caller.host);
  const Branch& branch = branches_.at(hosts.child);
  if (branch.state == Branch::starting || caller.end > hosts.end || caller.end <= caller.host)
    return refusal;
  if (branch.state == Branch::orphaned) {
    if (must_wait_for_ancestor(caller, branch)) return {Admission::later};
    if (caller.end < hosts.end) split_at(caller.end);
    split_at(caller.host);
    branches_.at(caller.host).life = caller.life;
  } else if (caller.host != hosts.child) {
    return {branch.state == Branch::up ? Admission::pass_on : Admission::later, {hosts.child}};
  } else if (caller.life != branch.life || !context_.links.can_resume(caller.host)) {
    return refusal;
  }
  return {Admission::accept, {caller.host, caller.end, shape.self(), caller.life}};
}

// An ancestor may only be slower, and will then want its whole subtree.
bool Healing::must_wait_for_ancestor(const wire::Place& caller, const Branch& branch) {
  std::erase_if(waiting_, [&](const auto& entry) {
    return entry.first == caller.host || entry.second.called_at + kStillCalling < context_.now;
  });
  const TreeShape::Branch* parents = context_.shape.branch_of(caller.parent);
  const bool parent_may_come = parents != nullptr &&
                               branches_.at(parents->child).state == Branch::orphaned &&
                               context_.now < branch.last_call;
  const bool ancestor_calls = std::ranges::any_of(waiting_, [&](const auto& entry) {
    return entry.first < caller.host && caller.host < entry.second.end;
  });
  if (!parent_may_come && !ancestor_calls) return false;
  waiting_[caller.host] = {caller.end, context_.now};
  return true;
}

void Healing::split_at(HostIndex host) {
  const Branch whole = branches_.at(context_.shape.branch_of(host)->child);
  context_.links.split_at(host);
  branches_[host] = whole;
  deadlines_.set(host, whole.last_call != kNever ? whole.last_call + kLastCall : whole.probe_at);
}

void Healing::on_attached(HostIndex child) {
  branches_.at(child).state = Branch::up;
  deadlines_.cancel(child);
  context_.links.attach(child);
}

void Healing::on_link_broken(HostIndex child, Millis patience, std::string why) {
  const auto found = branches_.find(child);
  if (found == branches_.end() || found->second.state == Branch::orphaned) return;
  if (found->second.state == Branch::up) {
    found->second.state = Branch::away;
    found->second.why = std::move(why);
  }
  context_.links.detach(child);
  deadlines_.set(child, context_.now + patience);
}

void Healing::on_child_lost(HostIndex child, std::string why) {
  const auto found = branches_.find(child);
  if (found == branches_.end()) return;
  const Branch::State state = found->second.state;
  const bool has_orphans = (state == Branch::up || state == Branch::away) &&
                           context_.links.can_resume(child) &&
                           context_.shape.branch_of(child)->end > child + 1;
  if (has_orphans) {
    context_.links.detach(child);
    // Its own children see a crash at once. Any others may first have to notice a silence.
    const bool are_all_its_own =
        context_.shape.branch_of(child)->end - child - 1 <= context_.tree->fanout;
    const Millis time = state == Branch::away && are_all_its_own ? kStillCalling : kTimeToRejoin;
    found->second = {
        .state = Branch::orphaned, .since = context_.now, .probe_at = context_.now + time};
    split_at(child + 1);
  }
  lose(child, std::move(why));
}

void Healing::lose(HostIndex child, std::string why) {
  const HostSet hosts = context_.shape.branch_of(child)->hosts();
  drop(child);
  context_.send(kRootHost, wire::HostsLost{hosts, std::move(why)});
}

void Healing::drop(HostIndex child) {
  context_.links.remove(child);
  branches_.erase(child);
  deadlines_.cancel(child);
  context_.effects.orders.emplace_back(DropChild{child});
}

void Healing::on_deadline() {
  while (const auto child = deadlines_.take_due(context_.now)) {
    Branch branch = branches_.at(*child);
    if (branch.state != Branch::orphaned) {
      on_child_lost(*child, std::move(branch.why));
    } else if (branch.last_call == kNever) {
      context_.send(kRootHost, wire::Probe{context_.now});
    } else if (const HostSet hosts = context_.shape.branch_of(*child)->hosts();
               needs_patience(hosts) && context_.now < branch.since + context_.tree->patience) {
      if (!std::exchange(branches_.at(*child).is_reported, true))
        tell_jobs_on(hosts, fmt::format("{} has not come back since its parent was lost; the job "
                                        "waits up to {} s for it (--dead-after)",
                                        context_.name_of(*child), context_.tree->patience / 1000));
      deadlines_.set(*child, context_.now + kLastCall);
    } else {
      lose(*child,
           "lost " + context_.name_of(*child) + ": it did not come back after its parent was lost");
    }
  }
}

// Orphans come by way of the root, so their time runs out only once that way is known to be open.
void Healing::on_probe_back(const wire::Probe& probe) {
  for (auto& [child, branch] : branches_) {
    if (branch.state != Branch::orphaned || branch.last_call != kNever ||
        branch.probe_at > probe.sent_at)
      continue;
    branch.last_call = context_.now + kStillCalling;
    deadlines_.cancel(child);
    deadlines_.set(child, branch.last_call + kLastCall);
  }
}

HostSet Healing::revive(const wire::Revive& order) {
  const TreeShape& shape = context_.shape;
  lost_ = lost_.minus(order.hosts);
  if (shape.is_root()) context_.links.expect(order.hosts, order.life);
  HostSet own;
  for (const HostIndex host : order.hosts) {
    if (shape.is_root()) lives_[host] = order.life;
    if (!shape.covers(host)) continue;
    // An earlier start of it may have crossed with the news that made the root give that up.
    if (branches_.contains(host) && shape.branch_of(host)->end == host + 1) drop(host);
    if (shape.branch_of(host) != nullptr) continue;
    own.add(host);
    context_.links.add_leaf(host);
    branches_[host] = {.life = order.life};
  }
  return own;
}

void Healing::on_hosts_lost(const HostSet& hosts) {
  if (context_.shape.is_root()) lost_.add(hosts);
}

void Healing::tell_jobs_on(const HostSet& hosts, const std::string& message) {
  for (const auto& [number, job] : context_.jobs) {
    if (job.hosts_below.intersects(hosts)) context_.send(kRootHost, wire::Notice{number, message});
  }
}

bool Healing::needs_patience(const HostSet& hosts) const {
  return std::ranges::any_of(context_.jobs, [&](const auto& entry) {
    const Job& job = entry.second;
    return !can_outlive_a_host(job.spec) && !job.ending && job.hosts_below.intersects(hosts);
  });
}

}  // namespace convene::core
