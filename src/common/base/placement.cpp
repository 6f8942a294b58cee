#include "common/base/placement.h"

#include <algorithm>
#include <unordered_map>

#include "common/base/error.h"
#include "common/base/limits.h"

namespace convene {

void Placement::append_block(HostIndex first_host, std::uint32_t hosts, std::uint32_t ranks_each) {
  const std::uint64_t ranks = std::uint64_t{hosts} * ranks_each;
  if (ranks == 0) return;
  if (ranks > limits::kRanks - size_) fail("a job can have at most {} ranks", limits::kRanks);
  if (first_host > UINT32_MAX - hosts) fail("host index {} is out of range", first_host);
  blocks_.push_back({size_, first_host, hosts, ranks_each});
  size_ += static_cast<std::uint32_t>(ranks);
  merge_last_blocks();
}

void Placement::merge_last_blocks() {
  while (blocks_.size() > 1) {
    const Block last = blocks_.back();
    Block& before = blocks_[blocks_.size() - 2];
    const HostIndex next_host = before.first_host + before.hosts;
    if (last.first_host == next_host && last.ranks_each == before.ranks_each) {
      before.hosts += last.hosts;
      blocks_.pop_back();
    } else if (last.hosts == 1 && last.first_host + 1 == next_host) {
      // More ranks for the previous host, which leaves its block if it shares one.
      const std::uint32_t earlier = before.ranks_each;
      blocks_.pop_back();
      if (--blocks_.back().hosts == 0) blocks_.pop_back();
      blocks_.push_back({last.first_rank - earlier, last.first_host, 1, last.ranks_each + earlier});
    } else {
      return;
    }
  }
}

HostIndex Placement::host_of(Rank rank) const {
  const auto after = std::partition_point(
      blocks_.begin(), blocks_.end(), [&](const Block& block) { return block.first_rank <= rank; });
  const Block& block = *std::prev(after);
  return block.first_host + (rank - block.first_rank) / block.ranks_each;
}

RankSet Placement::ranks_on(HostIndex first_host, HostIndex end_host) const {
  RankSet ranks;
  for (const Block& block : blocks_) {
    const HostIndex from = std::max(first_host, block.first_host);
    const HostIndex to = std::min(end_host, block.first_host + block.hosts);
    if (from >= to) continue;
    ranks.add_span(block.first_rank + (from - block.first_host) * block.ranks_each,
                   block.first_rank + (to - block.first_host) * block.ranks_each);
  }
  return ranks;
}

RankSet Placement::hosts() const {
  HostSet hosts;
  for (const Block& block : blocks_) {
    hosts.add_span(block.first_host, block.first_host + block.hosts);
  }
  return hosts;
}

RankSet Placement::hosts_of(const RankSet& ranks) const {
  HostSet hosts;
  for (const Rank rank : ranks) hosts.add(host_of(rank));
  return hosts;
}

std::vector<HostIndex> Placement::nodes() const {
  std::vector<HostIndex> nodes;
  RankSet seen;
  for (const Block& block : blocks_) {
    const RankSet fresh =
        RankSet::span(block.first_host, block.first_host + block.hosts).minus(seen);
    for (const HostIndex host : fresh) nodes.push_back(host);
    seen.add(fresh);
  }
  return nodes;
}

Placement Placement::by_node_rank() const {
  std::unordered_map<HostIndex, HostIndex> node_ranks;
  Placement renumbered;
  for (const Block& block : blocks_) {
    for (HostIndex host = block.first_host; host < block.first_host + block.hosts; ++host) {
      const auto next = static_cast<HostIndex>(node_ranks.size());
      renumbered.append(node_ranks.try_emplace(host, next).first->second, block.ranks_each);
    }
  }
  return renumbered;
}

}  // namespace convene
