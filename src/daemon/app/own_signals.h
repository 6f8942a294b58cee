#pragma once

#include "daemon/app/slurm_signals.h"
#include "daemon/core/access.h"
#include "daemon/exec/children.h"

namespace convene::app {

// What the signals that the daemon itself gets mean for its jobs. Every signal must be blocked.
class OwnSignals {
 public:
  struct Hooks {
    core::Access core;
    std::function<bool(JobNumber)> is_running_here;
    io::Callback carry_out_effects;
    io::Callback depart;
  };

  OwnSignals(io::Loop& loop, exec::Children& children, SlurmSignals& slurm, Hooks hooks);

 private:
  void read_some();
  void on_slurms_signal(int signal);
  void on_told_to_stop(int signal);

  exec::Children& children_;
  SlurmSignals& slurm_;
  Hooks hooks_;
  Fd signals_;
  io::Watch readable_;
};

}  // namespace convene::app
