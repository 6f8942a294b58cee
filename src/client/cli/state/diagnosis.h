// Who waits for whom.
#pragma once

#include "client/cli/state/snapshot.h"

namespace convene {

struct Blockage {
  wire::WaitReport wait;
  RankSet missing;  // the ranks of this job that it needs
  // No daemon has seen this wait: an MPI or PMIx library is presumed to keep it to itself.
  bool presumed = false;
};

// Each rank waits for the next, and the last for the first.
struct Cycle {
  std::vector<Rank> ranks;
  bool only_fences = true;
};

struct Diagnosis {
  std::vector<Blockage> blockages;  // first those held up by a rank that does not itself wait
  std::vector<Cycle> cycles;
  RankSet waiting;
  RankSet missing;
};

Diagnosis diagnose(const Snapshot& snapshot);

}  // namespace convene
