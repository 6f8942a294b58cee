#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "client/fabric/basics.h"

namespace convene::fabric {

// Something that ends once, in one thread, while others wait for it.
class Completion {
 public:
  bool done() const { return done_.load(std::memory_order_acquire); }
  // Sleeps until it is done, or returns false at the deadline.
  bool sleep_until(Nanos deadline);
  void then(std::function<void()> callback);
  void complete();

 private:
  std::atomic<bool> done_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> callback_;
};

// Waits on a condition variable until `ready`, or returns false at the deadline.
bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                Nanos deadline, const std::function<bool()>& ready);

enum class Verb { kPut, kGet, kFetchAdd, kCompareSwap, kMeasure, kCall, kSend, kPing, kRevoke };

class WorkerPool;
struct Operation;
using OperationPtr = std::shared_ptr<Operation>;

struct Operation : Completion {
  Operation(Verb what, convene_peer_t whom) : verb(what), peer(whom) {}
  bool is_remote_memory() const { return verb <= Verb::kMeasure; }

  // What to do.
  Verb verb;
  convene_peer_t peer;
  std::vector<Buffer> pieces;
  size_t size = 0;
  std::string region;
  uint64_t offset = 0, operand = 0, expected = 0;
  uint64_t* result = nullptr;
  uint32_t code = 0;  // the function, or the region to revoke
  Nanos submitted = 0, deadline = kNever;

  // The worker's notes. An operation finishes when it is settled and UCX holds none of its memory.
  bool queued = false;  // counts against the queue's depth
  bool settled = false;
  unsigned holds = 0;
  std::list<OperationPtr>::iterator position;

  // The outcome.
  std::optional<Failure> failure;
  Block reply;

  WorkerPool* pool = nullptr;  // valid until the operation is done
  OperationPtr handle;         // the C caller's reference
};

}  // namespace convene::fabric
