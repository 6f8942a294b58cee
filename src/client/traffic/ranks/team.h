#pragma once

#include "client/traffic/ranks/live_line.h"
#include "client/traffic/ranks/mail.h"
#include "client/traffic/ranks/messages.h"
#include "client/traffic/roster.h"

namespace convene::traffic {

// The leader's hold on its followers: it gives orders, gathers reports, and notices who is gone.
class Team {
 public:
  using Listener = std::function<void(Follower, const Report&)>;

  Team(Client& client, const Plan& plan);

  // Has the followers open the fabric, waits for a quorum, and runs `work`. A lost follower or a
  // signal cuts that short, and the roster then says so.
  void lead(std::uint64_t largest_size, const std::function<void()>& work);
  // For `work`: returns when every follower has carried out the order.
  void perform(Order order, const Listener& listener);
  // Prints the report, names the lost and lets the others go. Gives the exit status.
  int conclude(std::string_view report, bool ok);

  const Roster& roster() const { return roster_; }
  LiveLine& live() { return live_; }

 private:
  struct CutShort {};
  struct Member {
    Mail reports;
    std::uint32_t orders_done = 0;
    Millis silence = 0;
    Millis next_within = 0;
  };

  void assemble();
  void give(Order order);
  std::vector<Follower> busy() const;
  void listen(const Listener& listener);
  void hear(Follower follower, Millis patience, const Listener& listener);
  void call_the_roll(bool mind_silence);
  void lose(Follower follower, std::string reason);

  Client& client_;
  const Plan& plan_;
  Roster roster_;
  LiveLine live_;
  Mail orders_;
  std::uint32_t orders_given_ = 0;
  std::vector<Member> members_;
  Millis last_roll_call_ = 0;
};

}  // namespace convene::traffic
