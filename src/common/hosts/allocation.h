// The hosts that a batch scheduler has given to this job. See docs/reference/slurm.md.
#pragma once

#include <optional>

#include "common/hosts/host_list.h"

namespace convene {

struct Allocation {
  std::string scheduler;  // "Slurm", "PBS", "LSF" or "Grid Engine"
  HostList hosts;
  std::vector<HostList> components;  // the same hosts, if Slurm's job is heterogeneous
  std::uint32_t cpus_per_task = 0;   // 0 if the job did not ask, or its components differ

  bool is_slurm() const { return scheduler == "Slurm"; }
};

// Throws if the scheduler's variables in `environment` make no sense.
std::optional<Allocation> find_allocation(const std::vector<std::string>& environment);

}  // namespace convene
