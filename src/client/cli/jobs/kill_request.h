// What `convene kill` asks for. Only its launcher can do that to the whole of a detached array, so
// the request can travel there as the value of a queued signal.
#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include "common/wire/job.h"

namespace convene {

struct KillRequest {
  int signal = 0;
  bool ends_job = false;  // or else the ranks only get the signal

  wire::Cause cause() const;
  void send_to(pid_t launcher) const;
  // Nothing for an ordinary signal.
  static std::optional<KillRequest> carried_by(const signalfd_siginfo& info);
};

}  // namespace convene
