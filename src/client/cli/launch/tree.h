#pragma once

#include <memory>

#include "client/cli/tree/control.h"

namespace convene {

// The daemons that a launcher's jobs run on.
struct Tree {
  static Tree start(wire::TreeSpec spec) {
    Tree tree{std::make_shared<Control>(spec)};
    for (const wire::Host& host : spec.hosts) tree.host_names.push_back(host.name);
    tree.own = std::move(spec);
    return tree;
  }

  std::shared_ptr<Control> control;
  std::vector<std::string> host_names;
  std::optional<wire::TreeSpec> own;  // unless it is a pool
  bool is_up = false;
};

}  // namespace convene
