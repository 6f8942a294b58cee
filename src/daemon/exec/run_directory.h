#pragma once

#include <string>

#include "common/os/fd.h"

namespace convene::exec {

// A daemon's run directory, locked for as long as the daemon lives.
class RunDirectory {
 public:
  explicit RunDirectory(std::string path);
  RunDirectory(const RunDirectory&) = delete;
  ~RunDirectory();

  // Makes it again if someone has removed it, as systemd does when its user logs out.
  void restore();
  // Removes those of this user whose daemons and wardens were all killed.
  void sweep_abandoned() const;

 private:
  void make_and_lock();

  std::string path_;
  Fd lock_;
};

// Removes a daemon's directory, and the MPI segments that are listed in it.
void remove_run_directory(const std::string& path);

}  // namespace convene::exec
