// Finished jobs, in the user's state directory. docs/reference/formats.md gives the format.
#pragma once

#include "client/cli/jobs/findings.h"
#include "common/wire/job.h"

namespace convene {

// A line of the history: a whole run, or one of its first few jobs that failed.
struct PastJob {
  struct Host {
    std::string name;
    RankSet ranks;
  };
  struct Exit {
    RankSet ranks;
    std::optional<std::int32_t> code;  // none if they were lost with their host
  };

  wire::RunSummary run;  // its job has only the id, name, command, size, index, cause and times
  std::string pool;
  std::string array_id;  // of one job of an array
  std::string shown_id;  // of a whole run: the job whose ranks these are
  // Those of a large job may not all have been kept.
  std::vector<Host> hosts;
  std::vector<Exit> exits;
  Findings findings;
};

// What a reader has learnt of one job's ranks.
struct RanksSeen {
  const wire::JobSummary& job;
  const std::vector<wire::RankExit>& exits;  // at least those that are not 0
  const std::vector<std::string>& host_names;
  const Findings* findings = nullptr;
};

std::string history_line_of_run(const wire::RunSummary& run, const std::string& pool,
                                const RanksSeen& shown);
std::string history_line_of_job(const std::string& pool, const RanksSeen& ranks);

// Oldest first, without the lines that are damaged.
std::vector<PastJob> read_history();
// The latest one with this id, name or Slurm job, in that pool if one is given.
std::optional<PastJob> find_in_history(std::string_view wanted, std::string_view pool = {});

}  // namespace convene
