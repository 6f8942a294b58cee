#pragma once

#include <poll.h>
#include <sys/types.h>

#include <deque>
#include <functional>
#include <span>

#include "common/base/error.h"
#include "common/os/frame_connection.h"
#include "common/os/system.h"
#include "common/wire/control_messages.h"

namespace convene {

// The daemon has gone, or has been silent for too long.
class DaemonLost : public Error {
 public:
  using Error::Error;
};

// The daemon is of another version of convene.
class OtherVersion : public Error {
 public:
  using Error::Error;
};

// A control connection to a tree. A deadline is a time by monotonic_millis(), or kForever; any wait
// also ends, with DaemonLost, when the daemon does.
class Control {
 public:
  static constexpr std::uint32_t kTreeSpecTag = 1;

  // Starts a root daemon. Requests may follow at once; await_tree() waits for the hosts.
  // One that `stays` holds on to nothing of this process's, since it will outlive it.
  explicit Control(const wire::TreeSpec& tree, bool stays = false);
  // Connects to the daemon that owns a run directory. Throws DaemonLost if none listens there.
  explicit Control(const std::string& run_directory);
  // Takes a connection to a daemon. A recorder's has been introduced by the daemon itself.
  Control(Fd connection, std::string host, bool is_introduced = false);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control();

  // Queues a request and gives its tag. Waiting sends it.
  template <class Request>
  std::uint32_t send(const Request& request) {
    connection_.queue(request, ++last_tag_);
    return last_tag_;
  }

  // The next reply or event, or nothing at the deadline.
  std::optional<wire::Frame> receive(Millis deadline);

  // These three keep the other frames that come meanwhile for receive().
  template <class Reply, class Request>
  std::optional<Reply> call(const Request& request, Millis deadline) {
    const auto reply = await_reply(send(request), deadline);
    return reply ? std::optional(reply->template as<Reply>()) : std::nullopt;
  }
  // The Answers that come by the deadline, in the order of their hosts. It returns as soon as all
  // of `expected` have answered.
  std::vector<wire::Answer> ask(wire::Query query, const RankSet& expected, Millis deadline);
  // The tree that this connection started, once it is up. Throws if a host cannot be started.
  wire::TreeState await_tree();

  // For a loop of one's own: waits once, for the daemon or `others`, then sends and reads what it
  // can. Call next() until it gives nothing before waiting again.
  void wait(std::span<pollfd> others, Millis deadline);
  std::optional<wire::Frame> next();
  void flush() { connection_.write_some(); }
  // For when this process is about to stop or end: waits until all has been sent.
  void flush_within(Millis patience);
  std::size_t unsent() const { return connection_.unsent(); }
  // From now on, gives up on a silent daemon sooner than --dead-after says.
  void limit_silence(Millis limit) { silence_limit_ = limit; }

  // Ends the tree that this connection started, and reaps its root. The destructor does so too.
  void close_tree() noexcept;
  // Leaves it standing instead.
  void release_tree() { daemon_ = 0; }
  pid_t root_pid() const { return daemon_; }

  // Takes the line for daemons that the tree cannot start itself. By default it is printed.
  void send_bootstrap_to(std::function<void(const std::string&)> taker) {
    bootstrap_taker_ = std::move(taker);
  }

  bool has_hung_up() const { return connection_.closed(); }

  // Known once any reply has come.
  const wire::IdentReply& ident() const { return ident_; }

 private:
  Control(const wire::TreeSpec& tree, std::pair<Fd, Fd> sockets, bool stays);
  std::optional<wire::Frame> await_reply(std::uint32_t tag, Millis deadline);
  void read_some();
  void accept(wire::Frame frame);
  [[noreturn]] void lose_daemon(std::string_view how);

  FrameConnection connection_;
  pid_t daemon_ = 0;
  std::string host_;  // the daemon's, if it is not this one
  std::deque<wire::Frame> received_;
  std::uint32_t last_tag_ = 0;
  std::function<void(const std::string&)> bootstrap_taker_;
  wire::IdentReply ident_;
  Millis dead_after_ = wire::TreeSpec().dead_after;
  Millis silence_limit_ = kForever;
  Millis silence_ = 0;
  bool lost_ = false;
};

}  // namespace convene
