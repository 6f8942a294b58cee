// Deals ranks out to hosts.
#pragma once

#include <optional>
#include <vector>

#include "common/base/ids.h"

namespace convene {

struct Capacity {
  HostIndex host = 0;
  std::optional<std::uint32_t> slots;
  std::optional<std::uint32_t> max_slots;
};

enum class Dealing {
  fill,         // blocks; a host's slots are filled before the next host gets a rank
  spread,       // blocks, over all the hosts
  round_robin,  // one rank to each host in turn
  wrap,         // as `fill`, starting again at the first host when the slots run out
};

// A host without a slot count has one.
std::uint64_t total_slots(const std::vector<Capacity>& hosts);

// The host of each rank. Ranks beyond the slots go to the hosts without a slot count, or else to
// all in proportion to their slots. Throws if `max_slots` leaves no room.
std::vector<HostIndex> deal_ranks(const std::vector<Capacity>& hosts, std::uint32_t ranks,
                                  Dealing dealing);

}  // namespace convene
