#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "client/fabric/message.h"
#include "client/fabric/ucx_context.h"

namespace convene::fabric {

// Throws if there is a secret, and the pieces are not in host memory.
void check_sealable(Pieces pieces, const Settings& settings);
// Throws unless the pieces can be a request or a reply.
void check_message(Pieces pieces, const UcxContext& context, const Settings& settings);

// One request on its way through its handler.
struct Call {
  void run();
  Buffer piece(size_t index) const;
  size_t piece_count() const { return std::max<size_t>(request->frame.pieces.size(), 1); }
  void set_reply(Pieces pieces, void (*release)(void*), void* arg);

  MessagePtr request;
  uint32_t rank;
  std::shared_ptr<void> session;
  const UcxContext& context;
  const Settings& settings;

  std::vector<Buffer> reply;
  std::shared_ptr<void> reply_owner;
  std::string reason;
  std::optional<Failure> failure;
};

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
