#pragma once

#include <functional>
#include <list>
#include <map>

#include "common/io/loop.h"
#include "common/wire/tree_messages.h"

namespace convene::app {

// Slurm signals every process of a step, ranks included, and may signal the launcher as well, which
// passes it on. So that a rank gets it once, an order to signal waits a moment for Slurm's own
// copy, and is dropped if this daemon gets one.
class SlurmSignals {
 public:
  using Deliver = std::function<void(const wire::SignalRanks&)>;

  SlurmSignals(io::Loop& loop, bool in_step, Deliver deliver);

  void on_order(const wire::SignalRanks& order);
  // Slurm has sent this daemon a signal.
  void on_signal(int signal);
  // Slurm ends a job with SIGCONT and SIGTERM. SIGTERM alone is a warning that the user asked for.
  bool job_is_ending() const;

 private:
  struct Held {
    wire::SignalRanks order;
    Millis due;
  };

  bool came_lately(int signal, Millis within) const;
  void deliver_unless_it_came(wire::SignalRanks order);
  void release_due();

  const bool in_step_;
  Deliver deliver_;
  std::map<int, Millis> came_at_;
  std::list<Held> held_;
  io::Timer timer_;
};

}  // namespace convene::app
