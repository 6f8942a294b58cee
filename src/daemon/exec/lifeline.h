#pragma once

#include <sys/types.h>

#include "common/os/fd.h"

namespace convene::exec {

// Has the kernel kill a process group when this process dies, even if the warden dies with it.
// The parent-death signal reaches only a rank itself, and not the program under a wrapper script.
// It is a socket pair: whichever end closes first, the other sends its owner SIGKILL.
class Lifeline {
 public:
  // Does nothing if descriptors are short.
  explicit Lifeline(pid_t group);
  Lifeline(const Lifeline&) = delete;
  ~Lifeline();

 private:
  Fd ends_[2];
};

}  // namespace convene::exec
