#include "cluster.h"

#include <csignal>

namespace convene::sim {
namespace {

constexpr Millis kTimeToCallAgain = 400;
constexpr Millis kPauseBetweenCalls = 50;

}  // namespace

Cluster::Cluster(Shape shape, std::uint64_t seed, Hooks hooks)
    : shape_(shape), hooks_(std::move(hooks)), random_(seed), daemons_(shape.hosts) {
  tree_->fanout = shape.fanout;
  for (HostIndex host = 0; host < shape.hosts; ++host) {
    tree_->hosts.push_back({.name = "host" + std::to_string(host), .slots = shape.slots});
  }
  start_daemon(kRootHost, kRootHost);
}

void Cluster::start_daemon(HostIndex parent, HostIndex host) {
  if (host >= daemons_.size()) daemons_.resize(host + 1);
  if (daemons_[host].node && !is_dead(host) && !is_cut_off(host)) leave_tree(host);
  const wire::Place place =
      host == kRootHost ? wire::Place() : node(parent).healing().admit_new(host).place;
  daemons_[host] = {.node = std::make_unique<core::Node>("sim", tree_, place),
                    .life = daemons_[host].life + 1};
  if (host != kRootHost) daemons_[host].up = connect(parent, host);
  node(host).tell_root(wire::HostUp{1});
  for (const auto& branch : node(host).context().shape.branches()) start_daemon(host, branch.child);
}

Cluster::Link Cluster::connect(HostIndex parent, HostIndex child) {
  auto link = std::make_shared<Connection>(Connection{parent, child});
  if (const Link old = std::exchange(daemons_[parent].down[child], link)) close_above(old);
  node(parent).attach_child(child);
  return link;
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
      if (const auto* start = std::get_if<core::StartDaemons>(&order)) {
        for (const HostIndex child : start->children) {
          after(0, [this, host, child] {
            if (!is_dead(host) && !is_cut_off(host)) start_daemon(host, child);
          });
        }
      } else if (const auto* drop = std::get_if<core::DropChild>(&order)) {
        if (auto link = daemon.down.extract(drop->child)) close_above(link.mapped());
      } else if (std::holds_alternative<wire::Leave>(order)) {
        after(0, [this, host] { kill_daemon(host); });
      }
      hooks_.on_order(host, order);
    }
    for (const core::Response& response : effects.responses) hooks_.on_response(response);
    for (const core::Send& send : effects.sends) {
      if (send.hop == host) {
        daemon.node->on_frame(host, send.frame);
        continue;
      }
      const bool is_down = send.hop > host;
      const Link link = !is_down                         ? daemon.up
                        : daemon.down.contains(send.hop) ? daemon.down.at(send.hop)
                                                         : nullptr;
      if (!link) continue;
      if (hooks_.on_send) hooks_.on_send(host, send);
      over_link(link, is_down, [this, host, link, is_down, frame = send.frame] {
        if (!link->is_broken) node(is_down ? link->child : link->parent).on_frame(host, frame);
      });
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

// TCP holds on to what a cut keeps it from delivering.
void Cluster::over_link(const Link& link, bool is_down, std::function<void()> arrival) {
  Millis& last = link->last_arrival[is_down];
  last = std::max(
      {last, now_ + delay(), daemons_[link->parent].cut_until, daemons_[link->child].cut_until});
  after(last - now_, [link, is_down, arrival = std::move(arrival)] {
    if (is_down ? link->is_open_below : link->is_open_above) arrival();
  });
}

void Cluster::close_above(const Link& link) {
  if (!std::exchange(link->is_open_above, false)) return;
  over_link(link, true, [this, link] {
    link->is_open_below = false;
    if (daemons_[link->child].up != link) return;
    daemons_[link->child].up = nullptr;
    node(link->child).detach_parent();
    begin_calling(link->child);
  });
}

void Cluster::close_below(const Link& link) {
  if (!std::exchange(link->is_open_below, false)) return;
  over_link(link, false, [this, link] {
    link->is_open_above = false;
    daemons_[link->parent].down.erase(link->child);
    node(link->parent).healing().on_link_broken(link->child, kTimeToCallAgain, "it was killed");
  });
}

void Cluster::begin_calling(HostIndex host) {
  if (!is_dead(host) && !is_cut_off(host) && !std::exchange(daemons_[host].is_calling, true))
    call(host, life_of(host), daemons_[host].up ? kRootHost : node(host).context().shape.parent(),
         !daemons_[host].up);
}

void Cluster::call(HostIndex host, std::uint32_t life, HostIndex target, bool is_old_parent) {
  after(delay(), [=, this] {
    Daemon& caller = daemons_[host];
    if (caller.dead || caller.cut_off || caller.life != life) return;
    const auto call_again = [&] {
      after(kPauseBetweenCalls, [=, this] { call(host, life, kRootHost); });
    };
    if (is_dead(target) || is_cut_off(target)) return call_again();
    if (now_ < std::max(caller.cut_until, daemons_[target].cut_until)) {
      if (!is_old_parent) return call_again();
      return after(kPauseBetweenCalls, [=, this] { call(host, life, target, true); });
    }
    const core::Admission admission =
        node(target).healing().admit_again(caller.node->context().shape.place());
    if (admission.verdict == core::Admission::later ||
        (is_old_parent && admission.verdict != core::Admission::accept))
      return call_again();
    if (admission.verdict == core::Admission::pass_on)
      return call(host, life, admission.place.host);
    if (admission.verdict == core::Admission::refuse) return leave_tree(host);
    // The Welcome is the first thing on the new link, and may be lost with it like anything else.
    const Link link = connect(target, host);
    over_link(link, true, [this, link, life] {
      Daemon& child = daemons_[link->child];
      if (child.dead || child.cut_off || child.life != life) return close_below(link);
      if (const Link old = std::exchange(child.up, link)) close_below(old);
      child.is_calling = false;
      node(link->child).attach_parent(link->parent);
    });
  });
}

void Cluster::leave_tree(HostIndex host) {
  Daemon& daemon = daemons_[host];
  daemon.cut_off = !daemon.dead;
  if (const Link link = std::exchange(daemon.up, nullptr)) close_below(link);
  for (const auto& [child, link] : std::exchange(daemon.down, {})) close_above(link);
  if (daemon.dead) return;
  node(host).detach_parent();
  node(host).on_cut_off(SIGTERM);
}

void Cluster::kill_daemon(HostIndex host) {
  if (!std::exchange(daemons_[host].dead, true)) leave_tree(host);
}

void Cluster::break_link(HostIndex host) {
  const Link link = daemons_[host].up;
  if (!link || link->is_broken) return;
  // A reset does not get through a cut.
  if (now_ < std::max(daemons_[host].cut_until, daemons_[link->parent].cut_until)) return;
  link->is_broken = true;
  daemons_[link->parent].mending_until = now_ + kTimeToCallAgain;
  after(delay(), [this, link] {
    if (!std::exchange(link->is_open_above, false)) return;
    daemons_[link->parent].down.erase(link->child);
    node(link->parent).healing().on_link_broken(link->child, kTimeToCallAgain, "its link broke");
  });
  after(delay(), [this, link] {
    if (!std::exchange(link->is_open_below, false) || daemons_[link->child].up != link) return;
    daemons_[link->child].up = nullptr;
    node(link->child).detach_parent();
    begin_calling(link->child);
  });
}

// The host's children notice the silence first, and look for another parent.
void Cluster::cut(HostIndex host, Millis duration) {
  Daemon& daemon = daemons_[host];
  if (daemon.dead || daemon.cut_off || now_ < daemon.cut_until) return;
  // A child whose link breaks, and which then cannot reach its parent, is taken for dead.
  if (duration >= kDeadAfter / 2 && now_ < daemon.mending_until) return kill_daemon(host);
  daemon.cut_until = now_ + duration;
  if (duration < kDeadAfter / 2) return;
  after(kDeadAfter / 2, [this, host] {
    for (const auto& [child, link] : daemons_[host].down) begin_calling(child);
    begin_calling(host);
  });
  if (duration < kDeadAfter) return;
  after(kDeadAfter, [this, host] {
    for (HostIndex parent = 0; parent < host; ++parent) {
      if (daemons_[parent].down.contains(host))
        node(parent).healing().on_child_lost(host, "it is silent");
    }
  });
}

}  // namespace convene::sim
