#pragma once

#include <unordered_set>

#include "client/fabric/link/link.h"
#include "client/fabric/ucx/listener.h"
#include "client/fabric/worker/inbox.h"

namespace convene::fabric {

using Counters = convene_fabric_counters_t;
using Counter = uint64_t Counters::*;

// A UCX worker with its links. All its work is done in turns, by one thread at a time: its own, or
// a caller's that drives it.
class Worker : UcxWorker::Events {
 public:
  explicit Worker(Core& core);
  virtual ~Worker() = default;

  // For any thread.
  Contact::Worker contact() const { return {ucx_.address(), for_ranks_.address().port()}; }
  Inbox& inbox() { return inbox_; }
  void submit(OperationPtr op);
  void post(Inbox::Task task);
  uint64_t read(Counter counter) { return std::atomic_ref(counters_.*counter).load(kRelaxed); }
  // Takes a turn, unless another thread is. Returns how much was done.
  unsigned try_turn();
  // Returns when the next turn is due, unless the descriptor wakes first; 0 if it is due now.
  Nanos prepare_to_sleep();
  // Whether the calling thread is inside any worker's turn, where it must not wait.
  static bool in_turn();

  // The rest is for use inside a turn.
  Core& core() { return core_; }
  UcxWorker& ucx() { return ucx_; }
  // Turns exclude each other, so this needs no atomic addition.
  void count(Counter counter, uint64_t amount = 1) { store(counter, read(counter) + amount); }
  std::vector<std::shared_ptr<Link>> links() const;
  Link* link_to(convene_peer_t peer) const;
  void accept(ucp_conn_request_h request, Admission admission);
  // Runs `job` in a handler thread, then `then` in a turn.
  void offload(std::function<void()> job, Inbox::Task then);
  // Runs `then` in the first turn that ends with `condition` true.
  void when(std::function<bool()> condition, Inbox::Task then);
  bool has_calls() const;
  bool has_links() const { return !links_.empty(); }
  // From now on, operations fail and peers are ignored.
  void close() { closed_ = true; }

  // What links report.
  void finish(Operation& op);
  void note_deadline(Nanos deadline) { next_deadline_ = std::min(next_deadline_, deadline); }
  void on_connected(Link& link) { by_endpoint_[link.endpoint()] = &link; }
  void on_touched(Link& link) { touched_.push_back(link.shared()); }
  void on_failed(Link& link, const Failure& failure);

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  using LinkPtr = std::shared_ptr<Link>;
  struct Condition {
    std::function<bool()> holds;
    Inbox::Task then;
  };

  void store(Counter counter, uint64_t value) {
    std::atomic_ref(counters_.*counter).store(value, kRelaxed);
  }
  unsigned take_batch();
  void start(const OperationPtr& op);
  Link& add_link(convene_peer_t peer, bool initiator);
  void on_rank_request(ucp_conn_request_h request);
  Link* link_for_hello(const Arrival& hello);
  void on_arrival(Arrival& arrival) override;
  void on_endpoint_error(ucp_ep_h endpoint, ucs_status_t status) override;
  void end_batches();
  void run_timers();
  unsigned tear_down_failed();
  unsigned check_conditions();

  Core& core_;
  Inbox inbox_;
  Counters counters_{};
  std::mutex turn_;
  UcxWorker ucx_;
  UcxListener for_ranks_{[this](ucp_conn_request_h request) { on_rank_request(request); }};

  std::unordered_map<uint64_t, LinkPtr> links_;
  std::unordered_map<convene_peer_t, Link*> outgoing_;
  std::unordered_map<convene_peer_t, Link*> incoming_;  // only those made by address
  std::unordered_map<ucp_ep_h, Link*> by_endpoint_;
  std::unordered_set<convene_peer_t> departed_;  // ranks that closed their fabric
  std::vector<LinkPtr> locating_, touched_, failed_;
  std::vector<OperationPtr> batch_;
  std::vector<Condition> conditions_;
  uint64_t next_link_;
  size_t offloaded_ = 0;
  bool closed_ = false;

  Nanos next_deadline_ = kNever, next_watch_ = kNever, next_locate_ = kNever;
  Nanos locate_pause_ = 0;
};

}  // namespace convene::fabric
