// The options of `convene run` that place and bind ranks.
#pragma once

#include "client/cli/launch/run_options.h"

namespace convene {

inline constexpr Option kPlacementOptions[] = {
    {"--ppn", "N|gpu", "Ranks per host, or one for each GPU"},
    {"--map-by", "node|package|numa|l3|core|hwthread", "Deal ranks out over these", false},
    {"--bind-to", "none|package|numa|l3|core|hwthread", "Bind each rank to one (none)"},
    {"--cpus-per-rank", "N", "Reserve and bind N CPUs for each rank", false},
    {"--rank-by", "node|package|numa|l3|core|hwthread", "Number the ranks round these", false},
    {"--cpu-set", "LIST", "Keep the job on these CPUs of each host", false},
    {"--cpu-map", "LIST/LIST...", "The CPUs of each local rank, as in 0-3/8-11", false},
    {"--rankfile", "FILE", "Each rank's host and cores, as for Open MPI", false},
    {"--membind", "", "Bind memory to the NUMA nodes of the CPUs", false},
    {"--gpus-per-rank", "N", "Give each rank N GPUs of its own", false},
    {"--dry-run", "", "Show the placement and start no rank"},
    {"--json", "", "With --dry-run: as JSON", false},
};

void read_placement(const Arguments& arguments, RunOptions& options);

}  // namespace convene
