#include "daemon/core/tree_shape.h"

#include <algorithm>

namespace convene::core {

TreeShape::TreeShape(wire::Place place, std::uint32_t fanout) : place_(place) {
  const HostIndex first = place.host + 1;
  const std::uint64_t hosts = place.end - first;
  const std::uint64_t count = std::min<std::uint64_t>(hosts, fanout);
  for (std::uint64_t i = 0; i < count; ++i) {
    branches_.push_back({static_cast<HostIndex>(first + hosts * i / count),
                         static_cast<HostIndex>(first + hosts * (i + 1) / count)});
  }
}

const TreeShape::Branch* TreeShape::branch_of(HostIndex host) const {
  const auto branch = std::ranges::upper_bound(branches_, host, {}, &Branch::end);
  return branch != branches_.end() && branch->child <= host ? &*branch : nullptr;
}

void TreeShape::split_at(HostIndex host) {
  const auto branch = std::ranges::upper_bound(branches_, host, {}, &Branch::end);
  const HostIndex end = std::exchange(branch->end, host);
  branches_.insert(branch + 1, {host, end});
}

void TreeShape::add_leaf(HostIndex host) {
  branches_.insert(std::ranges::upper_bound(branches_, host, {}, &Branch::end), {host, host + 1});
}

void TreeShape::remove(HostIndex child) {
  std::erase_if(branches_, [&](const Branch& branch) { return branch.child == child; });
}

}  // namespace convene::core
