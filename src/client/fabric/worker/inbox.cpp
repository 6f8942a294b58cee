#include "client/fabric/worker/inbox.h"

#include <utility>

namespace convene::fabric {

bool Inbox::try_reserve() {
  size_t reserved = reserved_;
  while (reserved < depth_) {
    if (reserved_.compare_exchange_weak(reserved, reserved + 1)) return true;
  }
  return false;
}

bool Inbox::reserve(Nanos deadline) {
  std::unique_lock lock(mutex_);
  ++waiting_;
  const bool reserved = wait_until(room_, lock, deadline, [this] { return try_reserve(); });
  --waiting_;
  return reserved;
}

void Inbox::unreserve() {
  --reserved_;
  if (waiting_ == 0) return;
  const std::lock_guard lock(mutex_);
  room_.notify_one();
}

bool Inbox::add(OperationPtr op) {
  return add(Item{.op = std::move(op)});
}

bool Inbox::add(Task task) {
  return add(Item{.task = std::move(task)});
}

bool Inbox::add(Item item) {
  const std::lock_guard lock(mutex_);
  items_.push_back(std::move(item));
  filled_.store(true, std::memory_order_relaxed);
  return std::exchange(dozing_, false);
}

bool Inbox::rouse() {
  const std::lock_guard lock(mutex_);
  return std::exchange(dozing_, false);
}

Inbox::Task Inbox::take(size_t most, std::vector<OperationPtr>& batch) {
  const std::lock_guard lock(mutex_);
  for (; !items_.empty() && items_.front().op && batch.size() < most; items_.pop_front()) {
    batch.push_back(std::move(items_.front().op));
  }
  Task task;
  if (!items_.empty() && items_.front().task) {
    task = std::move(items_.front().task);
    items_.pop_front();
  }
  filled_.store(!items_.empty(), std::memory_order_relaxed);
  return task;
}

bool Inbox::doze() {
  const std::lock_guard lock(mutex_);
  return dozing_ = items_.empty();
}

}  // namespace convene::fabric
