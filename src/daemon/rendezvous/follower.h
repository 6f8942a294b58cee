#pragma once

#include "daemon/net/dialer.h"
#include "daemon/rendezvous/local_daemon.h"
#include "daemon/rendezvous/lookup.h"
#include "daemon/rendezvous/meeting.h"

namespace convene::rendezvous {

// Any copy but index 0. It calls the leader until that answers, keeps this host's daemon in the
// tree, and ends as the leader says.
class Follower final : public Role {
 public:
  // With the leader's addresses, before each call. It gives whether this copy has become the leader
  // instead, and then the follower does nothing more.
  using TryToLead = std::function<bool(const std::vector<std::string>&)>;

  Follower(const Meeting& meeting, TryToLead try_to_lead);

  void on_command(const wire::Frame& frame) override;
  void on_command_gone() override;

 private:
  void look_up();
  void call(const Lookup::Result& found);
  void on_answer(const net::Dialer::Outcome& answer);
  void call_again(std::string problem);
  void on_frame(const wire::Frame& frame);
  void on_start(Start start);
  void on_link_lost(const std::string& why);
  void start_daemon();
  void on_daemon_exit(const std::string& complaint);
  void try_daemon_again();
  void on_signal(Signalled signalled);
  void beat();
  void check_start();
  void check_leader();
  void hang_up();
  // Ends this copy once its daemon has gone.
  void finish(const Outcome& outcome);
  void abandon(const Outcome& outcome);

  const Meeting& meeting_;
  const Meet& terms_;
  TryToLead try_to_lead_;
  std::shared_ptr<Lookup> lookup_;
  std::shared_ptr<net::Dialer> dialer_;
  std::shared_ptr<net::Link> link_;
  std::string leader_address_;
  std::string problem_ = "its name is being looked up";  // why there is no link
  bool is_leader_gone_ = false;                          // nothing listens at its address
  bool has_met_other_secret_ = false;
  Millis lost_at_ =
      0;  // when the link broke after the start; 0 again once this copy has its seat back
  std::string missing_;
  Millis next_remark_;
  Millis pause_ = 0;  // between calls
  std::optional<Start> start_;
  bool has_started_daemon_ = false;  // for that start
  int failed_starts_ = 0;
  std::string complaint_;  // of the last daemon
  std::vector<Signalled> unsent_signals_;
  std::optional<Outcome> outcome_;
  LocalDaemon daemon_;
  io::Timer next_call_;
  io::Timer next_daemon_;
  io::Timer beat_;
  io::Timer farewell_;
};

}  // namespace convene::rendezvous
