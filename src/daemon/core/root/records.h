// Sees to it that the outcome of a run is never lost. The daemon writes no file: a run's launcher
// stores its outcome, or for a detached run a recorder, which is a side process on the host where
// the run was submitted. Until one of them has said that it is stored, the root answers for it.
#pragma once

#include "daemon/core/root/members.h"
#include "daemon/core/root/viewers.h"

namespace convene::core {

class Records {
 public:
  Records(const Context& context, const Members& members, Viewers& viewers)
      : context_(context), members_(members), viewers_(viewers) {}

  // That of the root takes over from one whose host has been lost.
  ClientId recorder_on(HostIndex host) const {
    return wire::client_id(members_.is_usable(host) ? host : kRootHost, wire::kRecorderSerial);
  }

  // The run has ended, and `reader` is to store it. Those who wait for a detached run hear only
  // after that, so that its log is complete when they return.
  void add(wire::RunEnded ended, ClientId reader);
  void on_stored(const wire::Stored& stored);
  void on_client_gone(ClientId client) { abandon_all_of(client, "has ended"); }
  std::set<ClientId> recorders_on(const HostSet& hosts) const;
  // A recorder may hang on a file server. One that owes a record and says nothing is given up.
  void on_heard_from(ClientId client);
  Millis next_deadline() const { return patience_.next(); }
  void on_deadline();

  bool is_awaited(JobNumber run) const { return awaited_.contains(run); }
  bool awaits_recorders() const { return !awaited_.empty(); }
  std::size_t size() const { return awaited_.size(); }
  // Those that are awaited count as ending.
  std::vector<wire::RunSummary> list() const;

 private:
  struct Awaited {
    wire::RunEnded ended;
    ClientId recorder;
  };

  void announce(const wire::RunEnded& ended, bool is_stored);
  void abandon(JobNumber run, std::string_view why);
  void abandon_all_of(ClientId recorder, std::string_view why);

  const Context& context_;
  const Members& members_;
  Viewers& viewers_;
  std::map<JobNumber, Awaited> awaited_;
  std::map<JobNumber, wire::RunSummary> unstored_;
  std::map<ClientId, std::size_t> owed_;  // how many records each recorder owes
  Agenda<ClientId> patience_;
};

}  // namespace convene::core
