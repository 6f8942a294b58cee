#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "client/fabric/base/settings.h"
#include "client/fabric/base/thread.h"

namespace convene::fabric {

// The table of functions, and the threads that run them. Thread-safe.
class Handlers {
 public:
  explicit Handlers(const Settings& settings) : settings_(settings) {}
  ~Handlers() { stop(); }

  void add(uint32_t function, const convene_handler_t& handler);
  const convene_handler_t* find(uint32_t function) const;
  // The queue is as long as the requests that links admit.
  void enqueue(std::function<void()> job);
  void stop();
  // Whether the caller is a handler thread of this fabric.
  bool is_calling() const;

 private:
  void serve();

  const Settings& settings_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<uint32_t, convene_handler_t> table_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool stopping_ = false;
};

}  // namespace convene::fabric
