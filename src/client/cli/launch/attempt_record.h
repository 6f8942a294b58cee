#pragma once

#include "client/cli/jobs/findings.h"
#include "common/wire/control_messages.h"

namespace convene {

// What the reader of a run has seen of one of its jobs.
struct AttemptRecord {
  wire::JobSummary job;  // complete once it has ended
  std::vector<wire::RankExit> exits;
  RankSet lost_pmi_descriptor;
  Findings findings;  // of the latest look that the daemons took by themselves
};

}  // namespace convene
