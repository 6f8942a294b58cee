#pragma once

#include <deque>

#include "client/fabric/base/operation.h"
#include "client/fabric/link/channel.h"
#include "client/fabric/link/remote_memory.h"
#include "client/fabric/link/service.h"
#include "client/fabric/shared/core.h"

namespace convene::fabric {

class Worker;

// Someone whom a listener has let in, up to the handshake. A worker's own listener, which is for
// ranks, leaves it empty.
struct Admission {
  std::string address;
  // Runs the server's hook. Returns the session, whose end runs the other hook.
  std::function<std::shared_ptr<void>()> welcome;
};

// A connection to one peer, from its handshake to its end, and the operations that depend on it.
// Only the side that made it starts the user's operations on it. Lives in one worker's turns.
class Link : public Channel {
 public:
  // Takes the reply, or the failure that came in its place.
  using Answer = std::function<void(Message* reply, const Failure* failure)>;

  Link(Worker& worker, uint64_t id, convene_peer_t peer, bool initiator);

  Worker& worker() const { return worker_; }
  uint64_t id() const { return id_; }
  convene_peer_t peer() const { return peer_; }
  bool is_initiator() const { return initiator_; }
  bool is_rank() const { return peer_ < CONVENE_FIRST_CONNECTION; }
  bool was_opened() const { return state_ == State::kOpen; }
  bool is_open() const { return was_opened() && !failed(); }
  // Whether the endpoint was made from a worker's address, not through a listener.
  bool is_by_address() const { return by_address_; }
  const std::string& host() const { return host_; }
  const convene_path_t& path();
  Service& service() { return service_; }
  RemoteMemory& memory() { return memory_; }
  std::shared_ptr<Link> shared() { return std::static_pointer_cast<Link>(shared_from_this()); }

  // The handshake, in handshake.cpp.
  void dial();
  void accept(ucp_conn_request_h request, Admission admission);
  // Looks for the rank's address. Returns whether it is still awaited.
  bool keep_locating();

  void start(const OperationPtr& op);
  // Gives an operation its outcome. It finishes once every hold on its memory is released.
  void settle(const OperationPtr& op, const Failure* failure = nullptr);
  void release(const OperationPtr& op);
  // Numbers a request. Its reply is received `into` the given memory, if any, which it must fill.
  Frame await_answer(Frame request, Answer answer, const Buffer& into = {});
  void ask(Frame request, std::string_view body, Answer answer) {
    send(await_answer(std::move(request), std::move(answer)), body);
  }
  // The failure with the peer's name before it.
  Failure named(const Failure& failure) const;

  // Asks for `end_batch` before the turn is over.
  void touch();
  void end_batch();
  // Fails the calls whose time is up, and returns the next deadline.
  Nanos expire(Nanos time);
  // Checks that the peer lives. Returns whether anything is going on.
  bool watch(Nanos elapsed);

  void cancel_operations(const Failure& failure);
  // Fails the link, and tells the peer why.
  void hang_up(const Failure& ours, const Failure& theirs);
  // Closes a failed link's endpoint. When UCX has let go, its operations finish and `closed` runs.
  void tear_down(Then closed);

 private:
  enum class State { kLocating, kGreeting, kConfirming, kOpen, kRefused };

  struct Asked {
    Answer answer;
    Buffer into;
  };

  bool admit(Message& message) override;
  void deliver(const MessagePtr& message) override;
  void on_failure(const Failure& failure) override;

  void connect(const ucp_ep_params_t& params);
  void connect_to_worker(std::string_view address);
  void connect_to_socket(const SocketAddress& address);
  void reach(const Contact& contact);
  std::string_view public_key() const { return cipher_ ? cipher_->public_key() : ""; }
  void greet(std::string_view worker_address);
  void shake_hands(const Message& message);
  void on_hello(const Message& hello);
  void on_welcome(const Message& welcome);
  void on_ready(const Message& ready);
  void on_bye(const Message& bye);
  void say_bye(const Failure& reason);

  void start_waiting();
  void start_request(const OperationPtr& op);
  void on_reply(Message& reply);
  void answer(uint64_t id, Message* reply, const Failure* failure);
  void time_out(const OperationPtr& op, Nanos time);
  void finish(const OperationPtr& op);

  Worker& worker_;
  Core& core_;
  const uint64_t id_;
  convene_peer_t peer_;  // CONVENE_NO_RANK for a client
  const bool initiator_;
  bool by_address_ = false;
  State state_ = State::kGreeting;
  std::string host_;
  std::optional<convene_path_t> path_;
  Job::Inquiry inquiry_{nullptr, convene_request_free};
  Admission admission_;

  std::list<OperationPtr> operations_;  // all that are unfinished
  std::deque<OperationPtr> waiting_;    // for the handshake, or for room in the window
  std::unordered_map<uint64_t, Asked> asked_;
  uint64_t next_request_ = 1;
  size_t window_bytes_ = 0, window_calls_ = 0, peer_depth_ = 1;

  Nanos silence_ = 0;
  bool pinged_ = false, touched_ = false;
  RemoteMemory memory_{*this};
  Service service_{*this};
};

}  // namespace convene::fabric
