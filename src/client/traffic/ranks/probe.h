#pragma once

#include "client/traffic/ranks/station.h"

namespace convene::traffic {

// The size of a probe's puts, and so of the region that they write.
inline constexpr std::uint64_t kProbeSize = 256 * 1024;

// Measures the link from this station to a peer, and verifies what it carried.
Reading probe(Station& station, Follower peer, const std::atomic<bool>& halted);

}  // namespace convene::traffic
