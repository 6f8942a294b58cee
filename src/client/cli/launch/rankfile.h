// Open MPI's rankfiles, which give each rank its host and its CPUs: "rank 0=node1 slot=1:0-2".
#pragma once

#include "client/cli/launch/run_options.h"

namespace convene {

// What a slot list counts. A physical slot is the kernel's number of a CPU.
enum class RankfileSlots { cores, hwthreads, physical };

// Replaces the hosts of `options` by the file's, and sets the map of CPUs. The programs and the
// host options must have been read: "+n2" is the third of those hosts, and a lone program without a
// count gets all the ranks of the file.
void apply_rankfile(const std::string& path, RunOptions& options,
                    RankfileSlots slots = RankfileSlots::cores);

}  // namespace convene
