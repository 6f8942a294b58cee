#pragma once

#include <functional>
#include <random>

#include "daemon/core/node.h"

namespace convene::sim {

// Real cores, joined by links that keep order but delay each frame by a seeded amount. Links can
// break, and hosts can die, be cut off or pause. Daemons then call and give up as net/ has them do.
class Cluster {
 public:
  static constexpr Millis kDeadAfter = 1500;

  struct Shape {
    std::uint32_t hosts;
    std::uint32_t fanout;
    Millis least_delay;
    Millis most_delay;
    std::uint32_t slots = 1;
  };
  struct Hooks {
    std::function<void(HostIndex, const core::Order&)> on_order;
    std::function<void(const core::Response&)> on_response;
    std::function<void(HostIndex from, const core::Send&)> on_send;
  };

  Cluster(Shape shape, std::uint64_t seed, Hooks hooks);

  // Its effects are carried out later in the same millisecond, as a daemon's are.
  core::Node& node(HostIndex host);
  void submit(const wire::JobSpec& spec);
  void after(Millis delay, std::function<void()> action);
  // Until nothing is left to happen.
  void run();

  void kill_daemon(HostIndex host);
  // The connection to its parent is reset, with whatever was on its way.
  void break_link(HostIndex host);
  // Nothing reaches or leaves the host for that long. Past kDeadAfter, it is given up.
  void cut(HostIndex host, Millis duration);

  Millis now() const { return now_; }
  bool is_dead(HostIndex host) const { return daemons_[host].dead; }
  // It has given up on the tree, and ends its own ranks.
  bool is_cut_off(HostIndex host) const { return daemons_[host].cut_off; }
  // How often the host's daemon has been started.
  std::uint32_t life_of(HostIndex host) const { return daemons_[host].life; }
  std::uint32_t below(std::uint64_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  bool one_in(std::uint32_t odds) { return below(odds) == 0; }

 private:
  // Each end closes by itself, and then takes nothing more.
  struct Connection {
    HostIndex parent;
    HostIndex child;
    bool is_open_above = true;
    bool is_open_below = true;
    bool is_broken = false;
    Millis last_arrival[2] = {};  // up, down
  };
  using Link = std::shared_ptr<Connection>;

  struct Daemon {
    std::unique_ptr<core::Node> node;
    std::uint32_t life = 0;
    bool dead = false;
    bool cut_off = false;
    bool effects_due = false;
    bool is_calling = false;
    Millis deadline = core::kNever;
    Millis cut_until = 0;
    Millis mending_until = 0;  // a broken link to a child
    Link up;
    std::map<HostIndex, Link> down;
  };

  void start_daemon(HostIndex parent, HostIndex host);
  Link connect(HostIndex parent, HostIndex child);
  void carry_out_effects(HostIndex host);
  void over_link(const Link& link, bool is_down, std::function<void()> arrival);
  void close_above(const Link& link);
  void close_below(const Link& link);
  void begin_calling(HostIndex host);
  void call(HostIndex host, std::uint32_t life, HostIndex target, bool is_old_parent = false);
  void leave_tree(HostIndex host);
  Millis delay() { return shape_.least_delay + below(shape_.most_delay - shape_.least_delay + 1); }

  Shape shape_;
  Hooks hooks_;
  std::mt19937_64 random_;
  std::shared_ptr<wire::TreeSpec> tree_ = std::make_shared<wire::TreeSpec>();
  std::deque<Daemon> daemons_;
  Millis now_ = 0;
  std::multimap<Millis, std::function<void()>> events_;
};

}  // namespace convene::sim
