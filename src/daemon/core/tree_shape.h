#pragma once

#include <vector>

#include "common/wire/tree_messages.h"

namespace convene::core {

// One daemon's place in the tree. Hosts are numbered depth first, so the hosts below a daemon are a
// range of indices, and each of its branches is a part of that range.
//
// That holds through every repair: a daemon that loses its parent goes to its nearest living
// ancestor, and a host that is started again becomes a leaf there. So only that one daemon changes
// its branches, and no other has to hear of it.
class TreeShape {
 public:
  struct Branch {
    HostIndex child;
    HostIndex end;
    HostSet hosts() const { return HostSet::span(child, end); }
  };

  // The hosts below `place` are dealt evenly over at most `fanout` branches.
  TreeShape(wire::Place place, std::uint32_t fanout);

  const wire::Place& place() const { return place_; }
  HostIndex self() const { return place_.host; }
  HostIndex parent() const { return place_.parent; }
  bool is_root() const { return self() == kRootHost; }
  // Whether the host is below this one, or was until it was lost.
  bool covers(HostIndex host) const { return host > self() && (is_root() || host < place_.end); }
  const std::vector<Branch>& branches() const { return branches_; }
  // Null unless `host` lies below this one.
  const Branch* branch_of(HostIndex host) const;

  void set_parent(HostIndex parent) { place_.parent = parent; }
  // Makes `host`, which is inside a branch, the start of one.
  void split_at(HostIndex host);
  void add_leaf(HostIndex host);
  void remove(HostIndex child);

 private:
  wire::Place place_;
  std::vector<Branch> branches_;  // in order
};

}  // namespace convene::core
