#include "cluster.h"

#include <csignal>

namespace convene::sim {

Cluster::Cluster(Shape shape, std::uint64_t seed, Hooks hooks)
    : shape_(shape), hooks_(std::move(hooks)), random_(seed), daemons_(shape.hosts) {
  tree_->fanout = shape.fanout;
  tree_->pool = "sim";
  for (HostIndex host = 0; host < shape.hosts; ++host) {
    tree_->hosts.push_back({.name = "host" + std::to_string(host), .slots = shape.slots});
  }
  for (HostIndex host = 0; host < shape.hosts; ++host) start_daemon(host);
}

void Cluster::start_daemon(HostIndex host) {
  daemons_[host] = {std::make_unique<core::Node>("sim", tree_, host), daemons_[host].life + 1};
  node(host).tell_root(wire::HostUp{1});
}

void Cluster::restart_daemons(HostIndex parent, const HostSet& hosts) {
  for (const auto& branch : daemons_[parent].node->context().shape.branches()) {
    if (!hosts.contains(branch.child)) continue;
    for (const HostIndex host : branch.hosts()) start_daemon(host);
  }
}

core::Node& Cluster::node(HostIndex host) {
  Daemon& daemon = daemons_[host];
  daemon.node->set_time(now_);
  if (!std::exchange(daemon.effects_due, true)) after(0, [this, host] { carry_out_effects(host); });
  return *daemon.node;
}

void Cluster::submit(const wire::JobSpec& spec) {
  node(kRootHost).on_client_frame(
      {1, wire::Submit::kKind, 0, Bytes(wire::encode(wire::Submit{spec}))});
}

void Cluster::after(Millis delay, std::function<void()> action) {
  events_.emplace(now_ + delay, std::move(action));
}

void Cluster::run() {
  while (!events_.empty()) {
    const auto event = events_.extract(events_.begin());
    now_ = event.key();
    event.mapped()();
  }
}

void Cluster::carry_out_effects(HostIndex host) {
  Daemon& daemon = daemons_[host];
  for (core::Effects effects; !daemon.dead && !(effects = daemon.node->take_effects()).empty();) {
    for (const core::Order& order : effects.orders) {
      if (const auto* restart = std::get_if<core::RestartDaemons>(&order))
        restart_daemons(host, restart->hosts);
      hooks_.on_order(host, order);
    }
    for (const core::Response& response : effects.responses) hooks_.on_response(response);
    for (const core::Send& send : effects.sends) {
      if (send.hop == host) {
        daemon.node->on_frame(send.frame);
      } else if (!daemon.cut_off) {
        if (hooks_.on_send) hooks_.on_send(host, send);
        over_link(host, send.hop, [this, send] { node(send.hop).on_frame(send.frame); });
      }
    }
  }
  daemon.effects_due = false;
  const Millis deadline = daemon.node->next_deadline();
  if (daemon.dead || deadline >= daemon.deadline) return;
  daemon.deadline = deadline;
  after(std::max<Millis>(deadline - now_, 0), [this, host] {
    daemons_[host].deadline = core::kNever;
    if (!is_dead(host)) node(host).on_deadline();
  });
}

void Cluster::over_link(HostIndex from, HostIndex to, std::function<void()> arrival) {
  Millis& last = last_arrival_[{from, to}];
  last =
      std::max(last, now_ + shape_.least_delay + below(shape_.most_delay - shape_.least_delay + 1));
  after(last - now_, [this, to, life = life_of(to), arrival = std::move(arrival)] {
    if (!is_dead(to) && !is_cut_off(to) && life == life_of(to)) arrival();
  });
}

RankSet Cluster::subtree_of(HostIndex host) const {
  const auto& branches = daemons_[host].node->context().shape.branches();
  return RankSet::span(host, branches.empty() ? host + 1 : branches.back().end);
}

void Cluster::kill_daemon(HostIndex host) {
  if (std::exchange(daemons_[host].dead, true) || is_cut_off(host)) return;
  const HostIndex parent = daemons_[host].node->context().shape.parent();
  over_link(host, parent,
            [this, host, parent] { node(parent).on_child_lost(host, "it was killed"); });
  cut_off_children(host);
}

void Cluster::cut_off_children(HostIndex host) {
  for (const auto& branch : daemons_[host].node->context().shape.branches()) {
    over_link(host, branch.child, [this, child = branch.child] {
      daemons_[child].cut_off = true;
      node(child).on_cut_off(SIGTERM);
      cut_off_children(child);
    });
  }
}

}  // namespace convene::sim
