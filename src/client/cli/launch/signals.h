#pragma once

#include <sys/signalfd.h>

#include "common/os/fd.h"

namespace convene {

// The signals that a launcher acts on or forwards, as a descriptor. They stay blocked for good, as
// do those that a failed read or write raises, so that it fails with an error instead.
class Signals {
 public:
  Signals();

  int fd() const { return all_.get(); }
  // The next one that has come, unless it was ignored when this process started.
  std::optional<signalfd_siginfo> take();
  // Does what the SIGTSTP just taken would have done, and returns after SIGCONT, which take() then
  // gives. As for any program, the kernel does not stop a process that no shell looks after.
  static void stop_this_process();

 private:
  std::optional<signalfd_siginfo> take_any();

  Fd all_;
  Fd all_but_stop_;
};

}  // namespace convene
