#include "client/fabric/operation.h"

#include <utility>

namespace convene::fabric {

bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                Nanos deadline, const std::function<bool()>& ready) {
  if (deadline != kNever) {
    return changed.wait_for(lock, std::chrono::nanoseconds(deadline - now()), ready);
  }
  changed.wait(lock, ready);
  return true;
}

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
