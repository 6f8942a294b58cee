// The root's table of hosts: which take jobs, why the others do not, and when a lost one is to be
// tried again.
#pragma once

#include "common/wire/control_messages.h"
#include "daemon/core/agenda.h"

namespace convene::core {

class Members {
 public:
  explicit Members(const wire::TreeSpec& tree);

  void mark_up(HostIndex host, std::uint32_t cpus);
  // Its daemon has been told to stop, so it takes no more work and will soon be lost.
  void mark_leaving(HostIndex host) { leaving_.add(host); }
  // It has failed to answer an order. It takes no more work until it is heard from, or lost.
  void mark_silent(const HostSet& hosts) { silent_.add(hosts); }
  void on_heard_from(HostIndex host);
  // The first has failed, and the others lie behind it.
  void mark_lost(const HostSet& hosts, wire::Cause cause);
  void set_drained(HostIndex host, bool is_drained);
  void set_slots(HostIndex host, std::uint32_t slots) {
    hosts_[host].slots = slots;
    ++epoch_;
  }
  // For a host that has just been added to the tree's list.
  void add(const wire::Host& host);

  // Lost hosts are tried at growing intervals, or at short ones while a restart waits for them.
  void retry_later(const HostSet& hosts, Millis now);
  void retry_soon(const HostSet& hosts, Millis now);
  Millis next_retry() const { return retries_.next(); }
  HostSet take_due_retries(Millis now);
  // Their daemons are being started again. They are shown as lost until they are up.
  void revive(const HostSet& hosts);

  const std::vector<wire::HostSummary>& hosts() const { return hosts_; }
  HostIndex size() const { return static_cast<HostIndex>(hosts_.size()); }
  // Whether it takes new jobs.
  bool is_usable(HostIndex host) const {
    return !is_absent(host) && hosts_[host].state == wire::HostState::up && !hosts_[host].drained;
  }
  // It has dropped out, but may come back.
  bool is_absent(HostIndex host) const {
    return !hosts_[host].drained && (hosts_[host].state == wire::HostState::lost ||
                                     leaving_.contains(host) || silent_.contains(host));
  }
  HostSet absent() const;
  bool has_been_up(HostIndex host) const { return hosts_[host].cpus > 0; }
  // Those that the tree was started with, other than spares, and that are neither up nor lost yet.
  const HostSet& awaited() const { return awaited_; }
  const HostSet& starting() const { return starting_; }  // for the first time, or again
  // Those that never started only because a host above them in the tree did not.
  const HostSet& untried() const { return untried_; }
  const HostSet& leaving() const { return leaving_; }
  const HostSet& lost() const { return lost_; }          // and not starting again
  const HostSet& draining() const { return draining_; }  // and not yet lost
  // It changes whenever a host may have become usable.
  std::uint64_t epoch() const { return epoch_; }
  // Of the first of these hosts to be lost; no failure if each is up, or has never been lost.
  wire::Cause loss_of(const HostSet& hosts) const;
  // Of the first to be lost that is no spare.
  wire::Cause first_loss() const;
  // "node1, node2 and 7 more"
  std::string names_of(const HostSet& hosts) const;

 private:
  const wire::TreeSpec& tree_;
  std::vector<wire::HostSummary> hosts_;
  HostSet spares_;
  HostSet awaited_;
  HostSet starting_;
  HostSet untried_;
  HostSet leaving_;
  HostSet silent_;
  HostSet lost_;
  HostSet draining_;
  std::vector<std::pair<HostSet, wire::Cause>> losses_;  // in order
  std::map<HostIndex, std::uint32_t> tries_;             // since it was last up
  Agenda<HostIndex> retries_;
  std::uint64_t epoch_ = 0;
};

}  // namespace convene::core
