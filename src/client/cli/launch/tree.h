#pragma once

#include "client/cli/tree/discovery.h"

namespace convene {

class Rendezvous;

// The daemons that a launcher's run is on.
struct Tree : FoundTree {
  static Tree start(wire::TreeSpec spec, bool stays) {
    Tree tree{{std::make_shared<Control>(spec, stays), {.launcher = spec.launcher}}};
    for (const wire::Host& host : spec.hosts)
      tree.state.hosts.push_back({.name = host.name, .slots = host.slots});
    tree.own = std::move(spec);
    return tree;
  }

  std::optional<wire::TreeSpec> own;  // unless it is a pool
  Rendezvous* copies = nullptr;       // if the other hosts' daemons are theirs
};

}  // namespace convene
