#pragma once

#include "daemon/core/access.h"
#include "daemon/net/daemon_starter.h"
#include "daemon/net/gate.h"
#include "daemon/net/uplink.h"

namespace convene::net {

// This daemon's links to its parent and its children. It starts the children, carries frames
// between them and the core, and tells the core when one is lost.
class Tree {
 public:
  struct Hooks {
    core::Access core;
    decltype(Uplink::Hooks::on_lost) on_parent_lost;
    // The address at which another host has reached this one. Called once.
    std::function<void(const std::string& address)> on_reached;
    io::Callback on_child_gone;
  };

  Tree(io::Loop& loop, exec::Children& processes, Membership membership, Hooks hooks);

  void start_children();
  void start_again(const core::StartDaemons& order);
  void drop(HostIndex child);
  // Where the starter cannot reach the hosts, what each daemon must be given.
  std::string bootstrap_line() const { return bootstrap_for(kRootHost).to_line(); }
  void send(HostIndex hop, const wire::Frame& frame);
  // Call at the heartbeat's interval. Silence is counted in beats, not by the clock, so time in
  // which this daemon did not run is not held against the others.
  void beat();
  // From now on children are expected to leave. Those that are silent, or not yet up, are dropped.
  void close(const HostSet& silent);
  void drop_children();
  // Whether any is still leaving a tree that is closing. Otherwise they will find another parent.
  bool has_children() const;
  bool is_flushed() const {
    return !uplink_ || uplink_->link() == nullptr || uplink_->link()->queued() == 0;
  }
  // The parent's and the children's, with the host at the other end.
  std::vector<std::pair<HostIndex, const Link*>> links() const;

 private:
  // Longer than a heartbeat, since the child may learn only then that its link has broken.
  static constexpr Millis kTimeToCallAgain = 1600;

  struct Child {
    bool is_starting = true;
    std::uint32_t beats_starting = 0;
    std::shared_ptr<Link> link;
    Millis time_to_call_again = kTimeToCallAgain;  // less, if what started it has just ended
    Millis detached_at = 0;
    Millis excused_silence = 0;  // while this daemon heard nothing from its parent either
    bool is_reported_silent = false;
    wire::Redirect whereabouts;
    std::vector<std::shared_ptr<Link>> callers;  // its descendants, waiting to be sent on to it
  };

  void listen();
  void tell_whereabouts();
  Bootstrap bootstrap_for(HostIndex host) const;
  DaemonStarter::Context starter_context();
  void on_detached(HostIndex host, bool has_daemon_ended);
  void on_arrival(const std::shared_ptr<Link>& link, const wire::Hello& hello);
  HostIndex host_named(std::string_view name) const;
  // False if the caller is to call again.
  bool settle_address(const std::shared_ptr<Link>& link, bool is_child);
  void welcome(const wire::Place& place, const std::shared_ptr<Link>& link, bool is_new);
  void judge_silence(HostIndex host, Millis silence);
  void on_child_frame(HostIndex host, const wire::Frame& frame);
  void on_link_closed(HostIndex host, const std::string& why);
  void lose(HostIndex host, std::string message);
  const std::string& name_of(HostIndex host) const { return spec_.hosts[host].name; }

  io::Loop& loop_;
  exec::Children& processes_;
  Hooks hooks_;
  const std::string secret_;
  const wire::TreeSpec& spec_;
  const core::TreeShape& shape_;
  std::string reached_at_;           // on the root: the address that another host first used
  std::shared_ptr<Link> neighbour_;  // a child on this host, until another host has reached it
  std::vector<std::string> addresses_;
  std::optional<Uplink> uplink_;
  std::optional<Gate> gate_;
  std::map<HostIndex, Child> children_;
  std::unique_ptr<DaemonStarter> starter_;
  bool is_any_host_silent_ = false;
  bool closing_ = false;
};

}  // namespace convene::net
