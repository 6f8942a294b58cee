// The way to a daemon whose starter gives it no standard input, as pbs_tmrsh does not. Such a
// starter passes on only arguments, and other users can read those. Even a secret that works once
// would be theirs if they were quicker than the daemon. So the line goes into a private file in the
// home directory, which those clusters share between hosts, and the argument is the file's name.
#pragma once

#include "daemon/net/bootstrap.h"

namespace convene::net {

// The parent's side. The file goes with this, unless the child has removed it.
class BootstrapFile {
 public:
  // Throws Error.
  explicit BootstrapFile(const Bootstrap& bootstrap);
  BootstrapFile(const BootstrapFile&) = delete;
  ~BootstrapFile();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Reads the file and removes it. Throws Error unless it is this user's and private.
Bootstrap take_bootstrap_file(const std::string& path);

}  // namespace convene::net
