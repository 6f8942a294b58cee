#pragma once

#include <vector>

#include "common/base/index_set.h"

namespace convene::topo {

// The cores or hardware threads of a host, as ranks take them.
class Seats {
 public:
  // What it costs to take seats: that of the worst one.
  enum Cost : std::uint32_t { kFree = 0, kUsedByAnotherJob = 1, kShared = 2, kNone = UINT32_MAX };

  struct Offer {
    std::vector<std::size_t> seats;
    std::uint32_t cost = kNone;
  };

  Seats(std::vector<CpuSet> seats, const CpuSet& busy);

  // The `count` cheapest seats of the first area that has the cheapest ones.
  Offer best_offer(const std::vector<CpuSet>& areas, std::uint32_t count) const;
  // Gives their CPUs.
  CpuSet take(const Offer& offer);

 private:
  Offer offer_in(const CpuSet& area, std::uint32_t count) const;

  std::vector<CpuSet> cpus_;
  std::vector<std::uint32_t> costs_;
};

}  // namespace convene::topo
