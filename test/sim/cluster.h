#pragma once

#include <functional>
#include <random>

#include "daemon/core/node.h"

namespace convene::sim {

// Real cores, joined by links that keep order but delay each frame by a seeded amount.
class Cluster {
 public:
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
  void kill_daemon(HostIndex host);
  // Until nothing is left to happen.
  void run();

  Millis now() const { return now_; }
  bool is_dead(HostIndex host) const { return daemons_[host].dead; }
  bool is_cut_off(HostIndex host) const { return daemons_[host].cut_off; }
  // How often the host's daemon has been started.
  std::uint32_t life_of(HostIndex host) const { return daemons_[host].life; }
  RankSet subtree_of(HostIndex host) const;
  std::uint32_t below(std::uint64_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  bool one_in(std::uint32_t odds) { return below(odds) == 0; }

 private:
  struct Daemon {
    std::unique_ptr<core::Node> node;
    std::uint32_t life = 0;
    bool dead = false;
    bool cut_off = false;
    bool effects_due = false;
    Millis deadline = core::kNever;
  };

  void carry_out_effects(HostIndex host);
  void over_link(HostIndex from, HostIndex to, std::function<void()> arrival);
  void start_daemon(HostIndex host);
  void restart_daemons(HostIndex parent, const HostSet& hosts);
  void cut_off_children(HostIndex host);

  Shape shape_;
  Hooks hooks_;
  std::mt19937_64 random_;
  std::shared_ptr<wire::TreeSpec> tree_ = std::make_shared<wire::TreeSpec>();
  std::vector<Daemon> daemons_;
  Millis now_ = 0;
  std::multimap<Millis, std::function<void()>> events_;
  std::map<std::pair<HostIndex, HostIndex>, Millis> last_arrival_;
};

}  // namespace convene::sim
