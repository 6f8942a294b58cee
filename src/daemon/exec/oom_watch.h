#pragma once

#include <cstdint>
#include <string>

namespace convene::exec {

// Tells the kernel's out-of-memory kills from other SIGKILLs. The kernel only counts them: for the
// nearest memory cgroup if that can be read, and otherwise for the whole host.
class OomWatch {
 public:
  // Kills before this do not count.
  OomWatch();

  // Whether there has been a kill that no earlier call has claimed.
  bool claim_kill();

 private:
  std::string counter_;
  std::uint64_t claimed_;
};

}  // namespace convene::exec
