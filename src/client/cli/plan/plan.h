// From the host options to a tree of daemons and the host of each rank. No host is contacted.
#pragma once

#include <string>
#include <vector>

#include "common/wire/control_messages.h"

namespace convene {

struct HostOptions {
  std::vector<std::string> lists;     // each -H, as typed
  std::vector<std::string> files;     // each --hostfile
  std::vector<std::string> excluded;  // each --exclude, as typed
  std::uint32_t host_count = 0;       // -N
  std::uint32_t ranks_per_host = 0;   // --ppn N
  bool round_robin = false;           // --map-by node
  bool wrap = false;                  // as Hydra does, go round again when the slots are full
  std::string launcher = "auto";      // "ssh", "slurm" or "manual"
  std::string rsh;                    // as typed
  Millis dead_after = 15000;
  std::uint32_t fanout = 0;  // 0: the default
};

// A tree on every chosen host, for a pool. The first host is always this one, with no slots if it
// was not chosen. A chosen host without a slot count has `slots` 1 and `slot_per_cpu` set.
wire::TreeSpec plan_tree(const HostOptions& options);

// Fills in `job.placement` and each program's count. A program's own `hosts` are lists as -H takes
// them. The tree also has the chosen hosts that run no rank yet, for the job to spawn on.
//
// If `job.binding.sets_rank_count()`, as with --ppn gpu, only the hosts can tell how many ranks
// they take. The placement then stays empty: call place_on_slots once they have told.
wire::TreeSpec plan_job(const HostOptions& options, wire::JobSpec& job);

// Completes plan_job. `slots` has a count for each host of its tree.
void place_on_slots(const HostOptions& options, const std::vector<std::uint32_t>& slots,
                    wire::JobSpec& job);

}  // namespace convene
