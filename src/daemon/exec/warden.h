#pragma once

#include <sys/types.h>

#include <string>

#include "common/base/ids.h"

namespace convene::exec {

// The process that outlives the daemon, to end and remove whatever that leaves. It also kills a
// daemon that stays frozen, since the tree has given it up.
class Warden {
 public:
  // Forks, and returns in the child only. That one gets SIGHUP if the warden dies.
  // Every signal must be blocked.
  static Warden fork_daemon();

  void guard(const std::string& run_directory, Millis dead_after);
  void allow_freezes_of(Millis duration);
  // If the daemon dies, this process group gets a few seconds to end by itself. Any thread may call
  // these, and without a warden they do nothing.
  static void spare_group(pid_t group);
  static void forget_group(pid_t group);

  struct Notes;

 private:
  explicit Warden(Notes* notes) : notes_(notes) {}
  Notes* notes_;  // in memory that both share
};

}  // namespace convene::exec
