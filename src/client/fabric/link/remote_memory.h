#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "client/fabric/base/operation.h"
#include "client/fabric/shared/regions.h"
#include "client/fabric/shared/wait_reporter.h"

namespace convene::fabric {

class Link;

// The side of a link that uses the peer's regions. Where the network or a shared mapping reaches a
// region directly, UCX moves the data. Elsewhere it goes in this library's messages, because UCX's
// own imitation checks no bounds, and aborts the target if the peer dies during a get.
class RemoteMemory {
 public:
  explicit RemoteMemory(Link& link) : link_(link) {}

  void start(const OperationPtr& op);
  // Sends the batch's small puts, and one flush for its direct ones.
  void end_batch();
  // Forgets a region's key, and runs `then` when nothing uses it any more.
  void revoke(uint32_t region, std::function<void()> then);
  // Tells the daemon of the regions that the peer, a rank, is slow to register.
  void report_waits();
  void clear();

 private:
  struct Key {
    RegionCard card{};
    std::shared_ptr<ucp_rkey> unpacked;  // null while it is being looked up
    bool direct = false;
    Nanos asked_at = now();
    Nanos next_report = asked_at + WaitReporter::kInterval;
    std::vector<OperationPtr> waiting;
    Writer records;  // of the small puts that will share a message
    std::vector<OperationPtr> combined;
    size_t fragments = 0;  // unfinished
    std::function<void()> on_unused;
  };
  using KeyPtr = std::shared_ptr<Key>;

  // The puts of one batch are flushed when the last of their parts is at the target.
  struct Flush {
    Nanos began = now();
    size_t parts = 1;  // one stands for the batch still being open
  };
  using FlushPtr = std::shared_ptr<Flush>;

  struct Fragment {
    OperationPtr op;
    KeyPtr key;
    Buffer local;
    uint64_t position;
    FlushPtr flush;  // of a put that travels in a message
  };

  void look_up(const std::string& name);
  void unpack(Key& key, std::string_view card);
  void check(const Operation& op, const Key& key) const;
  void issue(const OperationPtr& op, const KeyPtr& key);
  void move_in_fragments(const OperationPtr& op, const KeyPtr& key);
  void move_directly(const Fragment& fragment);
  void send_queued();
  void end_fragment(const Fragment& fragment, const Failure* failure);
  void combine(const OperationPtr& op, const KeyPtr& key);
  void send_combined(Key& key);
  void update(const OperationPtr& op, const Key& key);
  FlushPtr join_flush();
  void leave_flush(Flush& flush);
  void flush_endpoint(std::function<void()> then);

  Link& link_;
  std::unordered_map<std::string, KeyPtr> keys_;
  std::set<std::string> awaited_;  // those that are being looked up
  std::vector<KeyPtr> combining_;
  std::vector<OperationPtr> unflushed_;
  FlushPtr flush_;
  std::deque<Fragment> queued_;
  size_t bytes_in_flight_ = 0;
};

}  // namespace convene::fabric
