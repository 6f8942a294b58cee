#pragma once

#include <unordered_map>

#include "client/fabric/operation.h"
#include "client/fabric/regions.h"

namespace convene::fabric {

class Link;

// The side of a link that uses the peer's regions.
class RemoteMemory {
 public:
  explicit RemoteMemory(Link& link) : link_(link) {}

  void start(const OperationPtr& op);
  // Sends the batch's small writes, and one flush for its other puts.
  void end_batch();
  // Forgets a region's key, and runs `then` when nothing uses it any more.
  void revoke(uint32_t region, std::function<void()> then);
  void clear();

 private:
  struct Key {
    RegionCard card{};
    std::shared_ptr<ucp_rkey> unpacked;  // null while it is being looked up
    std::vector<OperationPtr> waiting;
    // Where UCX would only imitate a put with a message, small ones share one message instead.
    bool combines = false;
    Writer records;
    std::vector<OperationPtr> combined;
  };

  void look_up(const std::string& name);
  void unpack(Key& key, std::string_view card);
  void issue(const OperationPtr& op, Key& key);
  void move_data(const OperationPtr& op, const Key& key);
  void combine(const OperationPtr& op, Key& key);
  void update(const OperationPtr& op, const Key& key);
  void send_combined(Key& key);
  void flush(std::function<void()> then);
  void settle_flushed(const std::vector<OperationPtr>& puts, Nanos began, const Failure* failure);

  Link& link_;
  std::unordered_map<std::string, Key> keys_;
  std::vector<Key*> combining_;
  std::vector<OperationPtr> unflushed_;
};

}  // namespace convene::fabric
