// Requests and replies over one connection, for any number of threads. There is no thread of our
// own: one of the waiting callers reads for all of them. Everything here needs the client's lock.
#pragma once

#include <condition_variable>
#include <mutex>
#include <unordered_map>

#include "client/lib/call.h"
#include "client/lib/readiness.h"
#include "common/os/frame_connection.h"
#include "common/os/system.h"

namespace convene::client {

using Lock = std::unique_lock<std::mutex>;

class Channel {
 public:
  // Connects and shakes hands. Throws Failure.
  wire::IdentReply open(const std::string& path, const wire::Ident& ident);
  bool needs_opening() const { return !connection_ && !ended_; }

  template <class Message>
  void send(const Message& message, const CallPtr& call) {
    if (ended_) return finish(*call, ended_->status, ended_->message);
    connection_->queue(message, enlist(call), rank_);
    connection_->write_some();
  }
  // These two release the lock while they wait. They give false if the time runs out.
  bool await(Lock& lock, const Call& call, const Deadline& deadline);
  bool flush(Lock& lock, const Deadline& deadline);

  void finish(Call& call, Status status, std::string message);
  int poll_descriptor();
  void watch(Call& call);
  void unwatch(Call& call);

  // Fails every call, now and later.
  void end(Status status, const std::string& message);
  // In a forked child: lets go of what is the parent's, so that the next use opens a connection.
  void disown();

 private:
  std::uint32_t enlist(const CallPtr& call);
  void make_progress(Lock& lock, const Deadline& deadline);
  void read_replies();
  void dispatch(const wire::Frame& frame);
  void fail_pending(Status status, const std::string& message);

  std::optional<FrameConnection> connection_;
  std::optional<wire::Reply> ended_;
  Rank rank_ = 0;
  std::uint32_t last_tag_ = 0;
  std::unordered_map<std::uint32_t, CallPtr> pending_;
  bool has_reader_ = false;
  std::condition_variable reader_done_;
  Readiness readiness_;
};

}  // namespace convene::client
