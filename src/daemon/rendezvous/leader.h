#pragma once

#include <list>

#include "common/base/index_set.h"
#include "daemon/net/gate.h"
#include "daemon/rendezvous/meeting.h"

namespace convene::rendezvous {

// Index 0. It gives each copy that calls its seat, tells its command when the job can start, and
// from then on passes the tree's bootstrap line to the followers, their signals to the command, and
// at last the job's status to them all.
class Leader final : public Role {
 public:
  Leader(const Meeting& meeting, Fd listener);

  void on_command(const wire::Frame& frame) override;
  void on_command_gone() override;

 private:
  // It has proved that it holds the secret.
  struct Caller {
    std::shared_ptr<net::Link> link;
    std::string address;
    std::optional<Arrival> arrival;
    std::uint32_t index = 0;  // 0 until it has a seat
    std::uint32_t beats = 0;  // since it called
    std::uint32_t silent_beats = 0;
  };
  struct Seat {
    Caller* holder = nullptr;
    std::string token;   // of its last holder
    HostIndex host = 0;  // in the tree
    bool has_outcome = false;
  };

  void on_signal(int signal);
  void on_call(const std::shared_ptr<net::Link>& link);
  void on_frame(Caller& caller, const wire::Frame& frame);
  void on_arrival(Caller& caller, Arrival arrival);
  void find_seat(Caller& caller);
  void seat(Caller& caller, std::uint32_t index);
  void send_start(const Caller& caller);
  void turn_away(Caller& caller, const std::string& why);
  void drop(Caller& caller);
  void beat();
  void review();
  void gather();
  void give_up();
  void finish(const Outcome& outcome);
  void send_outcome(const Caller& caller);
  void plan_to_leave();
  void leave();
  void remark(std::string text);
  RankSet missing() const;
  std::string describe_missing() const;

  const Meeting& meeting_;
  const Meet& terms_;
  std::vector<Seat> seats_;  // by index
  std::list<Caller> callers_;
  std::uint32_t present_ = 1;
  Millis last_arrival_;
  Millis next_remark_;
  int remarks_left_ = 100;  // on callers, who could go on for ever
  std::string told_missing_;
  std::string stranger_;  // the address of the last caller that had another secret
  bool is_gathered_ = false;
  std::string bootstrap_;
  std::optional<Outcome> outcome_;
  Millis finished_at_ = 0;
  io::Timer beat_;
  io::Timer review_;
  io::Timer farewell_;
  net::Gate gate_;
};

}  // namespace convene::rendezvous
