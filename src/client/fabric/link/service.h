#pragma once

#include <set>

#include "client/fabric/link/call.h"

namespace convene::fabric {

class Link;

// The side of a link that answers the peer's requests.
class Service {
 public:
  explicit Service(Link& link) : link_(link) {}

  void set_session(std::shared_ptr<void> session) { session_ = std::move(session); }
  // Decides on a request from its header. One that is refused has been answered.
  bool admit(Message& request);
  void serve(const MessagePtr& request);
  // Sends the batch's receipts.
  void end_batch();
  // Answers the lookups whose region has come or whose time is up. Returns whether any remain.
  bool retry_lookups();

  bool has_calls() const { return calls_ > 0; }
  // Whether the peer was given the region's key.
  bool has_granted(uint32_t region) const { return granted_.contains(region); }
  void forget(uint32_t region) { granted_.erase(region); }
  void clear();

 private:
  struct Lookup {
    uint64_t id;
    std::string name;
    Nanos deadline;
  };

  void admit_call(Message& request);
  void allocate(Message& request);
  Buffer part_of_region(const Frame& frame, uint64_t size) const;
  void acknowledge(uint64_t id);
  void serve_builtin(const Message& request);
  void start_call(const MessagePtr& request);
  void end_call(const std::shared_ptr<Call>& call);
  bool try_lookup(const Lookup& lookup);
  void reply(uint64_t id, std::string_view body = {});
  void refuse(uint64_t id, const Failure& failure);

  Link& link_;
  std::shared_ptr<void> session_;
  size_t calls_ = 0;    // from admission until the reply has left
  size_t running_ = 0;  // from admission until the handler has returned
  Writer receipts_;
  std::vector<Lookup> lookups_;
  std::set<uint32_t> granted_;
};

}  // namespace convene::fabric
