#include "daemon/exec/lifeline.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>

namespace convene::exec {

Lifeline::Lifeline(pid_t group) {
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) return;
  ends_[0].reset(pair[0]);
  ends_[1].reset(pair[1]);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const bool is_short = static_cast<rlim_t>(pair[1]) > limit.rlim_cur / 2;
  for (Fd& end : ends_) {
    if (is_short) {
      end.reset();
      continue;
    }
    fcntl(end.get(), F_SETOWN, -group);
    fcntl(end.get(), F_SETSIG, SIGKILL);
    fcntl(end.get(), F_SETFL, O_ASYNC);
  }
}

Lifeline::~Lifeline() {
  for (const Fd& end : ends_) {
    if (end) fcntl(end.get(), F_SETFL, 0);
  }
}

}  // namespace convene::exec
