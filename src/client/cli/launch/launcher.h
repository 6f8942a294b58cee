#pragma once

#include "client/cli/launch/follower.h"
#include "client/cli/launch/progress.h"
#include "client/cli/launch/signals.h"
#include "client/cli/launch/timing.h"
#include "client/cli/launch/tree.h"
#include "client/cli/streams/job_input.h"
#include "common/wire/rendezvous_messages.h"

namespace convene {

// The loop of `convene run`. It submits a run, and joins this process's signals and streams to it.
class Launcher {
 public:
  Launcher(const wire::Submit& order, Tree tree, Follower& follower, Timing* timing);

  // Gives the exit status.
  int run();

 private:
  void follow();
  void on_frame(const wire::Frame& frame);
  void leave_tree();
  void wait();
  void take_signals();
  void hear_copies();
  void on_signal_to_copy(const wire::rendezvous::Signalled& news);
  void interrupt(int signal);
  void forward(int signal);

  const wire::Submit& order_;
  Tree tree_;
  Follower& follower_;
  Timing* timing_;
  Signals signals_;
  JobInput input_;
  HostSet reading_hosts_;  // of the latest attempt
  Progress progress_;
  Millis register_at_;
  std::optional<Registration> registration_;

  bool connected_ = true;
  Millis interrupted_at_ = kForever;
  bool has_killed_ = false;
  bool is_ended_by_copy_ = false;
};

}  // namespace convene
