#pragma once

#include <string>

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene::exec {

// The process that outlives the daemon, to end and remove whatever that leaves. It also kills a
// daemon that stays frozen, since the tree has given it up.
class Warden {
 public:
  // Forks, and returns in the child only. That one gets SIGHUP if the warden dies.
  // Every signal must be blocked.
  static Warden fork_daemon();

  void guard(const std::string& run_directory, Millis dead_after);

  struct Notes;

 private:
  explicit Warden(Notes* notes) : notes_(notes) {}
  Notes* notes_;  // in memory that both share
};

// A daemon's run directory, locked for as long as the daemon lives.
class RunDirectory {
 public:
  explicit RunDirectory(std::string path);
  RunDirectory(const RunDirectory&) = delete;
  ~RunDirectory();

  const std::string& path() const { return path_; }
  // Removes those of this user whose daemons and wardens were all killed.
  void sweep_abandoned() const;

 private:
  std::string path_;
  Fd lock_;
};

}  // namespace convene::exec
