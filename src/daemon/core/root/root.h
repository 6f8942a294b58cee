// The part of the core that only the root daemon has. It owns every job of the tree, and clients
// only ask and look. This class passes each message from a host or a client to the part that it
// concerns, and decides when the tree itself ends.
//
//   Members    which hosts are up          Runs      arrays, restarts, deadlines and the Queue
//   Resources  what is free on each        Attempts  the jobs that have hosts, and their faults
//   Viewers    who hears of which run      Records   outcomes that are not yet on a disk
//   Examiner   looks at stalled jobs       PoolChanges  hosts that join or leave
//   Shipments  how long the files of --ship are needed
#pragma once

#include "daemon/core/root/pool_changes.h"
#include "daemon/core/root/runs.h"

namespace convene::core {

class Root {
 public:
  explicit Root(Context& context) : context_(context) {}

  void on_frame(const wire::Frame& frame);
  void on_client_frame(const wire::FromClient& message);
  Millis next_deadline() const;
  void on_deadline();
  bool is_idle() const;

 private:
  void on_host_frame(HostIndex host, const wire::Frame& frame);
  void on_trouble(HostIndex host, wire::Cause cause);
  void on_hosts_lost(wire::HostsLost lost);
  void on_request(const Request& request, const wire::Frame& frame);
  void on_watch(const Request& request, const wire::Watch& watch);
  void retry_lost_hosts();
  void on_client_gone(ClientId client);
  std::vector<JobNumber> targets_of(ClientId client, JobNumber number) const;
  void close();
  void advance();
  void finish_opening();
  wire::TreeState state(const wire::DescribeTree& question) const;

  Context& context_;
  Members members_{*context_.tree};
  Polls polls_{context_};
  Resources resources_{*context_.tree, members_};
  Viewers viewers_{context_};
  Attempts attempts_{context_, members_, resources_, viewers_};
  Examiner examiner_{context_, members_, polls_, viewers_, attempts_};
  Records records_{context_, members_, viewers_};
  PoolChanges pool_changes_{context_, members_, resources_, viewers_, records_};
  Shipments shipments_{context_};
  Runs runs_{{context_, members_, polls_, resources_, viewers_, attempts_, examiner_, records_,
              shipments_}};

  enum class Phase { undescribed, open, ends_when_idle, closing, shut_down };
  Phase phase_ = Phase::undescribed;
  std::optional<Request> opening_;  // the TreeSpec, until it is answered
  ClientId owner_ = kNoClient;      // the tree ends with this client
  std::vector<Request> closers_;
  std::map<ClientId, HostSet> tunnels_;  // of `convene exec`, to be closed when its client goes
};

}  // namespace convene::core
