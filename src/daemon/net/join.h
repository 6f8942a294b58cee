#pragma once

#include "common/wire/tree_messages.h"
#include "daemon/net/bootstrap.h"
#include "daemon/net/link.h"

namespace convene::net {

// A daemon's place in a tree. The root makes up its own.
struct Membership {
  std::string secret;
  wire::Welcome welcome;
  std::shared_ptr<Link> parent;  // holds its frames until it is handed over
  wire::Redirect parent_is_at;
};

// Runs the loop until a parent has welcomed this daemon. Throws Error if none does.
Membership join_tree(io::Loop& loop, const Bootstrap& bootstrap, const std::string& own_name);

// With the address that has worked first, since its refusal will mean that the daemon has gone.
wire::Redirect whereabouts_of(const Link& link, wire::Redirect called);

}  // namespace convene::net
