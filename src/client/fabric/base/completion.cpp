#include "client/fabric/base/completion.h"

#include <utility>

namespace convene::fabric {

bool Completion::sleep_until(Nanos deadline) {
  std::unique_lock lock(mutex_);
  return wait_until(changed_, lock, deadline, [this] { return done(); });
}

void Completion::then(std::function<void()> callback) {
  std::unique_lock lock(mutex_);
  if (!done()) {
    callback_ = std::move(callback);
    return;
  }
  lock.unlock();
  callback();
}

void Completion::complete() {
  std::unique_lock lock(mutex_);
  done_.store(true, std::memory_order_release);
  const auto callback = std::exchange(callback_, nullptr);
  lock.unlock();
  changed_.notify_all();
  if (callback) callback();
}

}  // namespace convene::fabric
