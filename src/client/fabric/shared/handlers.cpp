#include "client/fabric/shared/handlers.h"

#include "client/fabric/base/cuda.h"

namespace convene::fabric {
namespace {

thread_local const Handlers* serving = nullptr;

}  // namespace

void Handlers::add(uint32_t function, const convene_handler_t& handler) {
  if (handler.run == nullptr) {
    throw Failure(CONVENE_ERR_INVALID, "a handler needs a function to run");
  }
  check_flags(handler.flags, CONVENE_HANDLER_INLINE);
  const std::lock_guard lock(mutex_);
  if (!table_.emplace(function, handler).second) {
    throw Failure(CONVENE_ERR_EXISTS, "function {} already has a handler", function);
  }
}

const convene_handler_t* Handlers::find(uint32_t function) const {
  const std::lock_guard lock(mutex_);
  const auto found = table_.find(function);
  return found == table_.end() ? nullptr : &found->second;
}

void Handlers::enqueue(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  if (idle_ <= jobs_.size() && threads_.size() < settings_.handler_threads) {
    threads_.push_back(start_thread("convene-handler", [this] { serve(); }));
  }
  jobs_.push_back(std::move(job));
  lock.unlock();
  changed_.notify_one();
}

void Handlers::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

bool Handlers::is_calling() const {
  return serving == this;
}

void Handlers::serve() {
  serving = this;
  use_cuda_context(settings_.cuda_context);
  while (true) {
    std::unique_lock lock(mutex_);
    ++idle_;
    changed_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) return;
    const auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace convene::fabric
