// The process at the root of a tree that this command starts.
#pragma once

#include <sys/types.h>

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene {

// One that `stays` after this command gets neither its descriptors nor its directory, so that it
// holds no pipe open and no file system busy.
pid_t start_root_daemon(const Fd& control_socket, bool stays);
// That process is the daemon's warden, and ends last. It is never killed, because it cleans up.
void reap_root_daemon(pid_t daemon, Millis patience);

}  // namespace convene
