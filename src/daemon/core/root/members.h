// The root's table of hosts: which are up, and why the others are not.
#pragma once

#include "common/wire/control_messages.h"

namespace convene::core {

class Members {
 public:
  explicit Members(const wire::TreeSpec& tree);

  void mark_up(HostIndex host, std::uint32_t cpus);
  // Its daemon has been told to stop, so it takes no more work and will soon be lost.
  void mark_leaving(HostIndex host) { leaving_.add(host); }
  void mark_lost(const HostSet& hosts, wire::Cause cause);
  // Marks as starting those of `wanted` that are lost, and all that were lost with them. Gives these.
  HostSet revive(const HostSet& wanted);
  void set_slots(HostIndex host, std::uint32_t slots) { hosts_[host].slots = slots; }

  const std::vector<wire::HostSummary>& hosts() const { return hosts_; }
  HostIndex size() const { return static_cast<HostIndex>(hosts_.size()); }
  bool is_usable(HostIndex host) const {
    return hosts_[host].state == wire::HostState::up && !leaving_.contains(host);
  }
  const HostSet& starting() const { return starting_; }
  const HostSet& leaving() const { return leaving_; }
  const HostSet& lost() const { return lost_; }
  // Of the first of these hosts to be lost; no failure if none was.
  wire::Cause loss_of(const HostSet& hosts) const;
  // "node1, node2 and 7 more"
  std::string names_of(const HostSet& hosts) const;

 private:
  const wire::TreeSpec& tree_;
  std::vector<wire::HostSummary> hosts_;
  HostSet starting_;
  HostSet leaving_;
  HostSet lost_;
  std::vector<std::pair<HostSet, wire::Cause>> losses_;  // in order
};

}  // namespace convene::core
