// A rank's state and rules. api.cpp checks the arguments and holds the lock.
#pragma once

#include <map>

#include "client/lib/channel.h"
#include "client/lib/puts.h"
#include "client/lib/solo.h"
#include "client/lib/values.h"

namespace convene::client {

class Client {
 public:
  // Joins the job that the environment names, or makes a job of one.
  Client();
  ~Client();

  Lock lock() { return Lock(mutex_); }
  Rank rank() const { return ident_.rank; }
  std::uint32_t size() const { return job_.size; }
  Millis timeout() const { return timeout_; }
  void set_timeout(Millis timeout) { timeout_ = timeout; }

  void put(Scope scope, std::string_view key, std::string_view value) {
    puts_.add(scope, key, value);
  }
  void commit(Lock& lock);
  // Empty `ranks` are the whole job.
  CallPtr start_fence(Lock& lock, const RankSet& ranks, bool collect);
  void fence(Lock& lock, const RankSet& ranks, bool collect);
  CallPtr start_get(Rank rank, std::string_view key);
  std::string_view get(Lock& lock, Rank rank, std::string_view key);
  void finalize(Lock& lock);

  // One request, whose value is lent.
  template <class Message>
  CallPtr start(const Message& message) {
    auto call = std::make_shared<Call>();
    call->on_reply = [this](Call& self, const wire::Reply& reply, Fd) {
      self.value = values_.lend(reply.value.view());
    };
    send(message, call);
    return call;
  }
  // The same, and waits. `timeout` is one that the daemon may be keeping too.
  template <class Message>
  std::string_view ask(Lock& lock, const Message& message, Millis timeout) {
    return result_of(lock, *start(message), timeout);
  }

  // For non-blocking calls.
  void hand_out(Lock& lock, Call& call);
  bool await(Lock& lock, Call& call, Millis timeout);
  void take_back(Call& call) { channel_.unwatch(call); }
  int poll_descriptor();

  // In a forked child, with the lock held.
  void on_forked();

 private:
  template <class Message>
  void send(const Message& message, const CallPtr& call) {
    if (solo_) return answer_locally(*call, solo_->answer(message));
    connect_if_needed();
    channel_.send(message, call);
  }
  void answer_locally(Call& call, const wire::Reply& reply);
  void connect_if_needed();
  std::string_view result_of(Lock& lock, const Call& call, Millis timeout);
  std::optional<std::string_view> find_locally(Rank rank, std::string_view key);
  CallPtr fetch(Rank rank, std::string_view key, Millis timeout);
  void say_goodbye(Lock& lock);

  std::mutex mutex_;
  std::string socket_path_;
  wire::Ident ident_;
  wire::IdentReply job_;
  std::optional<Solo> solo_;
  Channel channel_;
  Puts puts_;
  Values values_;
  Millis timeout_ = kForever;
  std::map<RankSet, CallPtr> timed_out_fences_;
  bool inherited_ = false;
};

}  // namespace convene::client
