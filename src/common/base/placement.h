#pragma once

#include <vector>

#include "common/base/ids.h"
#include "common/base/index_set.h"

namespace convene {

// Which host runs each rank. Regular layouts take a few bytes, however large they are.
class Placement {
 public:
  // `hosts` consecutive hosts, each of which takes the next `ranks_each` ranks.
  struct Block {
    Rank first_rank;
    HostIndex first_host;
    std::uint32_t hosts;
    std::uint32_t ranks_each;
  };

  // Places the next ranks. Throws past limits::kRanks.
  void append(HostIndex host, std::uint32_t ranks) { append_block(host, 1, ranks); }
  void append_block(HostIndex first_host, std::uint32_t hosts, std::uint32_t ranks_each);

  std::uint32_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  HostIndex host_of(Rank rank) const;
  RankSet ranks_on(HostIndex host) const { return ranks_on(host, host + 1); }
  RankSet ranks_on(HostIndex first_host, HostIndex end_host) const;
  HostSet hosts() const;
  RankSet hosts_of(const RankSet& ranks) const;
  // The hosts in the order of their first ranks: a host's position here is its node rank.
  std::vector<HostIndex> nodes() const;
  // The same layout, with each host's node rank in place of its index.
  Placement by_node_rank() const;
  const std::vector<Block>& blocks() const { return blocks_; }

 private:
  void merge_last_blocks();

  std::vector<Block> blocks_;
  std::uint32_t size_ = 0;
};

}  // namespace convene
