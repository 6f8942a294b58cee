#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "common/io/loop.h"
#include "common/os/fd.h"
#include "daemon/net/bootstrap.h"

namespace convene::rendezvous {

// The daemon of a follower's host. It has this copy's environment and directory, for its ranks.
class LocalDaemon {
 public:
  // `complaint` is empty if the daemon ended without one. SIGCHLD must be blocked.
  LocalDaemon(io::Loop& loop, std::function<void(std::string complaint)> on_exit);

  void start(const net::Bootstrap& bootstrap);
  // It gives its ranks their grace period, and leaves the tree.
  void stop();
  bool is_running() const { return warden_ > 0; }

 private:
  void reap();

  std::function<void(std::string)> on_exit_;
  pid_t warden_ = 0;
  Millis started_at_ = 0;
  Fd errors_;
  Fd child_signals_;
  io::Watch child_ended_;
  io::Timer stop_;
};

}  // namespace convene::rendezvous
