#pragma once

#include <atomic>

#include "client/fabric/base/clock.h"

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

}  // namespace convene::fabric
