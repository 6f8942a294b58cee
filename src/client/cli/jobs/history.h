// Finished jobs, in the user's state directory. docs/job-state.md gives the format.
#pragma once

#include "common/wire/job.h"

namespace convene {

// What a launcher knows of a job, and the daemons do not.
struct Origin {
  std::string pool;
  std::string array_id;  // the id of the array's first job
  std::optional<std::uint32_t> index;
};

struct PastJob {
  struct Host {
    std::string name;
    RankSet ranks;
  };
  struct Exit {
    RankSet ranks;
    std::optional<std::int32_t> code;  // none if they were lost with their host
  };

  wire::JobSummary job;  // only its id, name, command, size, cause and times
  Origin origin;
  // Those of a large job may not all have been kept.
  std::vector<Host> hosts;
  std::vector<Exit> exits;
};

// `exits` has at least those that are not 0. A job that cannot be recorded is not a failed job, so
// this reports nothing.
void record_in_history(const wire::JobSummary& job, const Origin& origin,
                       const std::vector<wire::RankExit>& exits,
                       const std::vector<std::string>& host_names) noexcept;

// Oldest first, without the lines that are damaged.
std::vector<PastJob> read_history();
// The latest one with this id or name, in that pool if one is given. An array's name stands for the
// first of its jobs that failed, if any did.
std::optional<PastJob> find_in_history(std::string_view id_or_name, std::string_view pool = {});

}  // namespace convene
