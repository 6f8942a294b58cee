#pragma once

#include "client/cli/jobs/history.h"
#include "client/cli/jobs/job_log.h"
#include "client/cli/tree/discovery.h"

namespace convene {

struct FoundJob {
  FoundTree tree;
  wire::JobSummary job;
};

// What an id or a name stands for: one job, or all the work of a detached launcher, with every
// restart and every job of an array.
struct Subject {
  std::optional<LoggedJob> log;  // the launcher's; it has an outcome once that has ended
  // At most one of these. With a log, it is the job that the log's standing names.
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
