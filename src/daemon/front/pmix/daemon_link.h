#pragma once

#include <functional>
#include <map>

#include "common/os/frame_connection.h"
#include "common/wire/rank_messages.h"

namespace convene::pmix {

// The connection on which this process speaks to the daemon for its job's local ranks.
class DaemonLink {
 public:
  // A fence's segment comes with the first of its replies.
  using OnReply = std::function<void(const wire::Reply& reply, Fd segment)>;
  using OnWanted = std::function<void(const wire::Wanted&)>;
  using OnDeaths = std::function<void(const wire::DeathNotice&)>;
  // Thrown by any call here once the daemon has hung up, which is how the job's end is told.
  struct Closed {};

  DaemonLink(const std::string& socket_path, const std::string& job_id);

  const wire::IdentReply& identity() const { return identity_; }
  // Whom to send a request for when libpmix does not say who asked: a connected rank if possible.
  Rank any_rank() const {
    return (connected_.empty() ? identity_.local_ranks : connected_).front();
  }
  // Written at once, so that the daemon cannot learn of the rank's exit first.
  void join(Rank rank);
  void leave(Rank rank);
  bool has_joined(Rank rank) const { return joined_.contains(rank); }
  bool has_finalized_before(Rank rank) const { return finalized_.contains(rank); }
  void on_wanted(OnWanted handler) { on_wanted_ = std::move(handler); }
  void on_deaths(OnDeaths handler) { on_deaths_ = std::move(handler); }

  template <class Message>
  void request(Rank sender, const Message& message, OnReply on_reply = {}) {
    connection_.queue(message, expect(std::move(on_reply)), sender);
  }
  // For start-up only: nothing else is served meanwhile.
  void await_replies();

  // Has the daemon end the job, and waits for that. Were this process to exit instead, the ranks
  // might fail first, and be taken for the cause.
  [[noreturn]] void give_up(std::string reason);

  int fd() const { return connection_.fd(); }
  short poll_events() const { return connection_.poll_events(); }
  void write() { connection_.write_some(); }
  void read();

 private:
  std::uint32_t expect(OnReply on_reply);
  void dispatch(const wire::Frame& frame);

  FrameConnection connection_;
  wire::IdentReply identity_;
  RankSet joined_;  // ever
  RankSet connected_;
  RankSet finalized_;
  OnWanted on_wanted_;
  OnDeaths on_deaths_;
  std::map<std::uint32_t, OnReply> expected_;
  std::uint32_t last_tag_ = 0;
};

}  // namespace convene::pmix
