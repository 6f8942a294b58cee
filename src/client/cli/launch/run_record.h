// What a launcher knows of one attempt at one job.
#pragma once

#include <optional>

#include "common/wire/control_messages.h"

namespace convene {

struct RunRecord {
  std::optional<std::uint32_t> index;  // in an array
  std::uint32_t attempt = 0;
  Millis deadline = kForever;
  wire::JobSummary job;  // complete once it has ended
  std::vector<wire::RankExit> exits;
  RankSet lost_pmi_descriptor;

  // "3"; "17.3" in the job with index 17; "job2.3" in a job that was spawned.
  std::string name_of_rank(JobNumber of_job, Rank rank) const;
};

}  // namespace convene
