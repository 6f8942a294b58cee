#include "daemon/exec/master_ports.h"

#include <algorithm>

#include "common/os/network.h"

namespace convene::exec {

std::uint16_t MasterPorts::reserve(JobNumber job) {
  constexpr int kTries = 100;
  for (int tries = 0; tries < kTries && !ports_.contains(job); ++tries) {
    const std::uint16_t port = find_free_port();
    const auto clashes = [&](const auto& other) {
      // With thousands of jobs on one host, JAX's ports cannot all differ.
      return tries < kTries / 2 ? jax_port(other.second) == jax_port(port) : other.second == port;
    };
    if (std::ranges::none_of(ports_, clashes)) ports_[job] = port;
  }
  return ports_[job];
}

}  // namespace convene::exec
