// Reaches a tree that has no daemon on this host. It logs in to the root's host, with ssh or with
// srun, and there runs convene-relay, which joins its standard streams to the daemon's socket. So
// the right to log in is the only credential, and every command works as it does on that host.
#pragma once

#include "client/cli/tree/registry.h"

namespace convene {

struct Relay {
  Fd connection;
  bool is_gone = false;  // the host was reached, and has no such tree
  std::string problem;   // if it was not
};

// Tries all at once, and takes a few seconds at most.
std::vector<Relay> open_relays(const std::vector<TreeEntry>& trees);

}  // namespace convene
