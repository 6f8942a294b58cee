#include "daemon/core/tree_shape.h"

#include <algorithm>

namespace convene::core {
namespace {

std::vector<TreeShape::Branch> branches_below(TreeShape::Branch subtree, std::uint32_t fanout) {
  const HostIndex first = subtree.child + 1;
  const std::uint64_t hosts = subtree.end - first;
  const std::uint64_t count = std::min<std::uint64_t>(hosts, fanout);
  std::vector<TreeShape::Branch> branches;
  for (std::uint64_t i = 0; i < count; ++i) {
    branches.push_back({static_cast<HostIndex>(first + hosts * i / count),
                        static_cast<HostIndex>(first + hosts * (i + 1) / count)});
  }
  return branches;
}

}  // namespace

TreeShape::TreeShape(std::uint32_t size, std::uint32_t fanout, HostIndex self)
    : self_(self), branches_(branches_below({kRootHost, size}, fanout)) {
  for (HostIndex at = kRootHost; at != self;) {
    const Branch below = *branch_of(self);
    parent_ = at;
    at = below.child;
    branches_ = branches_below(below, fanout);
  }
}

const TreeShape::Branch* TreeShape::branch_of(HostIndex host) const {
  const auto branch = std::partition_point(branches_.begin(), branches_.end(),
                                           [&](const Branch& each) { return each.end <= host; });
  return branch != branches_.end() && branch->child <= host ? &*branch : nullptr;
}

HostIndex TreeShape::next_hop(HostIndex destination) const {
  if (destination == self_) return self_;
  const Branch* branch = branch_of(destination);
  return branch != nullptr ? branch->child : parent_;
}

}  // namespace convene::core
