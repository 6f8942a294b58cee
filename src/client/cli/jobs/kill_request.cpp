#include "client/cli/jobs/kill_request.h"

#include <csignal>

#include "common/base/error.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr int kMark = 0x6b696000;  // tells a request from a value that a user has queued
constexpr int kEndsJob = 0x100;
constexpr int kSignalBits = 0xff;

}  // namespace

wire::Cause KillRequest::cause() const {
  return {"killed", 128 + signal, "the job was ended by `convene kill` on " + host_name()};
}

void KillRequest::send_to(pid_t launcher) const {
  const sigval value{.sival_int = kMark | (ends_job ? kEndsJob : 0) | signal};
  if (sigqueue(launcher, SIGRTMIN, value) != 0 && errno != ESRCH)
    fail_errno("cannot signal the job's launcher");
}

std::optional<KillRequest> KillRequest::carried_by(const signalfd_siginfo& info) {
  if (info.ssi_code != SI_QUEUE || (info.ssi_int & ~(kEndsJob | kSignalBits)) != kMark)
    return std::nullopt;
  return KillRequest{info.ssi_int & kSignalBits, (info.ssi_int & kEndsJob) != 0};
}

}  // namespace convene
