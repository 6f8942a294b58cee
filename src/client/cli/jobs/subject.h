#pragma once

#include "client/cli/jobs/history.h"
#include "client/cli/tree/discovery.h"
#include "client/display/json.h"

namespace convene {

// What an id or a name stands for: a whole run, with every restart and every job of an array, or
// just one job of it.
struct Subject {
  wire::RunSummary run;  // as the root has it, or as it was stored
  std::string pool;
  std::string shown_id;  // the job whose ranks are shown; empty if the subject is one job itself
  std::optional<FoundTree> tree;  // while the root has it
  // At most one of these: the job that is shown.
  std::optional<wire::JobSummary> live;
  std::optional<PastJob> past;

  bool is_whole_run() const { return !shown_id.empty(); }
  bool includes(const wire::JobSummary& job) const {
    return (is_whole_run() ? job.run : job.number) == run.job.number;
  }
  std::string headline() const;
  Json to_json() const;
  // For a command that needs ranks: unless there are any, throws an Error that says what became of
  // them.
  void require_live() const;
};

}  // namespace convene
