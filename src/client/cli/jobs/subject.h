#pragma once

#include "client/cli/jobs/history.h"
#include "client/cli/jobs/job_log.h"
#include "client/cli/tree/discovery.h"

namespace convene {

struct FoundJob {
  FoundTree tree;
  wire::JobSummary job;
};

// An array's jobs, or a job's attempts, while more of them may come.
struct FoundBatch {
  FoundTree tree;
  JobNumber number = 0;

  bool includes(const wire::JobSummary& job) const;
  // Those that it has now, without what they have spawned.
  std::vector<wire::JobSummary> jobs() const;
};

// What an id or a name stands for: one job, or all the work of a launcher, with every restart and
// every job of an array.
struct Subject {
  std::optional<LoggedJob> log;  // the launcher's; it has an outcome once that has ended
  std::optional<FoundBatch> batch;
  // At most one of these: the job that the log's standing names, or else the batch's oldest.
  std::optional<FoundJob> live;
  std::optional<PastJob> past;

  bool is_found() const { return log || live || past; }
  bool includes(const wire::JobSummary& job) const;
  // Of the whole, in agreement with `convene wait`.
  wire::JobSummary summary() const;
  // The same as headline_of() and json_of(), and what a log adds.
  std::string headline() const;
  Json to_json() const;
  // For a command that needs ranks: throws an Error that says what became of them.
  [[noreturn]] void refuse_as_ended() const;
};

}  // namespace convene
