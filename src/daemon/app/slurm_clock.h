#pragma once

#include "daemon/exec/subprocess.h"

namespace convene::app {

// Calls back shortly before Slurm's time limit, if this process is in a Slurm job. It asks squeue
// once the tree has lasted a while, and again now and then, since a limit can be changed.
class SlurmClock {
 public:
  SlurmClock(io::Loop& loop, exec::Children& children, io::Callback on_last_minute);

 private:
  void ask();
  void on_answer(const exec::Subprocess::Outcome& outcome);

  io::Loop& loop_;
  exec::Children& children_;
  io::Callback on_last_minute_;
  io::Timer next_question_;
  std::unique_ptr<exec::Subprocess> squeue_;
};

}  // namespace convene::app
