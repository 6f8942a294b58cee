#pragma once

#include <deque>

#include "client/fabric/base/operation.h"

namespace convene::fabric {

// What other threads have handed to a worker. Thread-safe.
class Inbox {
 public:
  using Task = std::function<void()>;

  explicit Inbox(size_t depth) : depth_(depth) {}

  // An operation keeps its place until it finishes.
  bool try_reserve();
  bool reserve(Nanos deadline);
  void unreserve();

  // These return whether the worker must be woken.
  bool add(OperationPtr op);
  bool add(Task task);
  bool rouse();

  bool empty() const { return !filled_.load(std::memory_order_relaxed); }
  // Fills the batch up to `most` operations, and returns the task, if any, that comes after them.
  Task take(size_t most, std::vector<OperationPtr>& batch);
  // The worker means to sleep. False if something came meanwhile.
  bool doze();

 private:
  struct Item {
    OperationPtr op;
    Task task;
  };

  bool add(Item item);

  const size_t depth_;
  std::atomic<size_t> reserved_ = 0, waiting_ = 0;
  std::atomic<bool> filled_ = false;
  std::mutex mutex_;
  std::condition_variable room_;
  std::deque<Item> items_;
  bool dozing_ = false;
};

}  // namespace convene::fabric
