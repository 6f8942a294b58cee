#pragma once

#include <vector>

#include "common/base/ids.h"
#include "common/base/index_set.h"

namespace convene::core {

// One host's place in the tree. Hosts are numbered depth first, so a subtree is a range of
// indices and routing needs no table.
class TreeShape {
 public:
  struct Branch {
    HostIndex child;
    HostIndex end;
    HostSet hosts() const { return RankSet::span(child, end); }
  };

  TreeShape(std::uint32_t size, std::uint32_t fanout, HostIndex self);

  HostIndex self() const { return self_; }
  HostIndex parent() const { return parent_; }
  bool is_root() const { return self_ == kRootHost; }
  const std::vector<Branch>& branches() const { return branches_; }
  // Null unless `host` lies below this one.
  const Branch* branch_of(HostIndex host) const;
  HostIndex next_hop(HostIndex destination) const;

 private:
  HostIndex self_;
  HostIndex parent_ = kRootHost;
  std::vector<Branch> branches_;
};

}  // namespace convene::core
