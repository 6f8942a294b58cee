#pragma once

#include <memory>
#include <utility>

#include "daemon/core/job.h"
#include "daemon/core/links.h"
#include "daemon/core/waits.h"

namespace convene::core {

// What the parts of one daemon's core share: its place in the tree, its jobs, the requests that
// wait, the time, and the effects so far.
struct Context {
  Context(std::string id, std::shared_ptr<wire::TreeSpec> tree_spec, wire::Place place);
  Context(const Context&) = delete;

  Job* find_job(JobNumber number);
  const std::string& name_of(HostIndex host) const { return tree->hosts[host].name; }

  template <class Message>
  void send(HostIndex destination, const Message& message) {
    route({{Message::kKind, shape.self(), destination}, Bytes(wire::encode(message))});
  }
  void route(wire::Frame frame);
  void forward(HostIndex destination, wire::Frame frame);

  void respond(const Ticket& ticket, wire::Reply reply, Bytes segment = {});
  // Does nothing if the request has been answered already.
  void settle(WaitId id, wire::Reply reply, Bytes segment = {});
  // Fails requests that need a rank which has gone, and tells the root.
  void strand(const std::vector<WaitId>& ids, const wire::Absentee& absentee);

  // The job's next report to the root, which goes soon unless `report` sends it at once.
  wire::Progress& progress(Job& job);
  void report(JobNumber number);

  std::string tree_id;
  std::shared_ptr<wire::TreeSpec> tree;
  TreeShape shape;
  std::map<JobNumber, Job> jobs;
  Waits waits;
  Agenda<JobNumber> reports_due;
  Millis now = 0;
  Millis epoch = 0;  // added to `now`, gives the time since 1970
  Effects effects;
  Links links{shape, effects, now};
};

// `now + timeout`, or kNever.
Millis deadline_after(Millis now, Millis timeout);

}  // namespace convene::core
