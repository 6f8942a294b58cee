#pragma once

#include <map>

#include "common/os/system.h"
#include "daemon/exec/mpi/linkage.h"

namespace convene::exec {

// The jobs of an array all run one program, and a look at it is a tenth of the daemon's work for a
// short one. The program may be rebuilt while the array runs, so a look is good only for a moment.
class RecentLinkages {
 public:
  const Linkage* find(JobNumber run) {
    const Millis now = monotonic_millis();
    std::erase_if(looks_, [&](const auto& entry) { return now - entry.second.taken_at > kLife; });
    const auto found = looks_.find(run);
    return found != looks_.end() ? &found->second.linkage : nullptr;
  }
  void keep(JobNumber run, const Linkage& linkage) { looks_[run] = {linkage, monotonic_millis()}; }

 private:
  static constexpr Millis kLife = 50;

  struct Look {
    Linkage linkage;
    Millis taken_at = 0;
  };
  std::map<JobNumber, Look> looks_;
};

}  // namespace convene::exec
