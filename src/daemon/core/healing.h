// Who may be a daemon's child, and when it stops waiting for one.
//
// A daemon that has lost its link calls the root, and is sent down the tree from daemon to daemon
// until one takes it: its old parent if that lives, and otherwise the nearest ancestor that does.
// When a child is lost, the hosts that were below it are given a few seconds to turn up so.
#pragma once

#include "daemon/core/context.h"

namespace convene::core {

struct Admission {
  enum Verdict {
    accept,   // welcome it with `place`, and then call Node::attach_child
    pass_on,  // to the child in `place`
    later,    // it is to ask again
    refuse,
  };
  Verdict verdict;
  wire::Place place;
  std::string why;  // it is refused
};

class Healing {
 public:
  // How long the hosts below a lost child have at most, before the last call.
  static constexpr Millis kTimeToRejoin = 5500;

  explicit Healing(Context& context);

  Admission admit_new(HostIndex host);
  Admission admit_again(const wire::Place& caller);
  void on_attached(HostIndex child);
  // The child is lost unless it calls again within `patience`. Calling this again can shorten that.
  void on_link_broken(HostIndex child, Millis patience, std::string why);
  void on_child_lost(HostIndex child, std::string why);
  void on_probe_back(const wire::Probe& probe);
  // Gives those of the hosts that are to be this daemon's own children.
  HostSet revive(const wire::Revive& order);
  // The root remembers whom it has given up, since every call starts there.
  void on_hosts_lost(const HostSet& hosts);

  // Whether a job on these hosts would die without them, so that waiting is its only chance.
  bool needs_patience(const HostSet& hosts) const;
  void tell_jobs_on(const HostSet& hosts, const std::string& message);

  Millis next_deadline() const { return deadlines_.next(); }
  void on_deadline();

 private:
  struct Branch {
    enum State { starting, up, away, orphaned } state = starting;
    std::uint32_t life = 0;  // how its daemon is told from an earlier one on the host
    Millis since = 0;        // when it was orphaned
    Millis probe_at = 0;
    Millis last_call = kNever;  // from then, orphans are taken without their parents
    bool is_reported = false;
    std::string why;  // it will be lost, unless it calls
  };

  struct Waiting {
    HostIndex end;
    Millis called_at;
  };

  bool must_wait_for_ancestor(const wire::Place& caller, const Branch& branch);
  void split_at(HostIndex host);
  void drop(HostIndex child);
  void lose(HostIndex child, std::string why);

  Context& context_;
  std::map<HostIndex, Branch> branches_;
  std::map<HostIndex, Waiting> waiting_;  // orphans that have been told to ask again
  Agenda<HostIndex> deadlines_;
  HostSet lost_;
  std::map<HostIndex, std::uint32_t> lives_;  // at the root, of the hosts that have been revived
};

// Whether there is any point in going on once one of its hosts has been given up.
bool can_outlive_a_host(const wire::JobSpec& spec);

}  // namespace convene::core
