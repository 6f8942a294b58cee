#pragma once

#include "common/os/fd.h"

namespace convene {

// The signals that a launcher acts on or forwards, as a descriptor. They stay blocked for good, as
// do those that a failed read or write raises, so that it fails with an error instead.
class Signals {
 public:
  Signals();

  int fd() const { return fd_.get(); }
  // The next one that has come, or 0.
  int take();
  bool last_was_from_slurm() const { return from_slurm_; }

 private:
  Fd fd_;
  bool from_slurm_ = false;
};

// SIGINT, SIGTERM, SIGHUP and SIGQUIT.
bool ends_job(int signal);
// What SIGTSTP would have done. It returns after SIGCONT.
void stop_this_process();

}  // namespace convene
