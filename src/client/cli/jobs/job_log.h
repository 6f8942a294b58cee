// The output and outcome of detached jobs, in the user's state directory. docs/pools.md gives the
// format.
#pragma once

#include <sys/types.h>

#include <memory>

#include "client/cli/jobs/standing.h"
#include "client/cli/streams/sink.h"

namespace convene {

struct LoggedJob {
  std::string id;
  std::string name;
  std::string pool;
  Millis submitted_at = 0;
  bool is_array = false;
  Standing standing;
  std::optional<wire::Cause> outcome;
  Millis ended_at = 0;

  std::string_view tree() const { return std::string_view(id).substr(0, id.find('.')); }
  JobNumber first_job() const { return wire::job_number(tree(), id); }
  // Whether its launcher still runs.
  bool is_running() const;
  // Whether that is one of the jobs that its launcher runs now.
  bool includes(const wire::JobSummary& job) const;
  // `wait --all` tells of each job once.
  bool is_reported() const;
  void mark_reported() const;
};

// "job ID (NAME)" or "array ID (NAME)", safe to print.
std::string title_of(const LoggedJob& job);

// A launcher's hold on its job's log. A forked child shares it.
class JobLog {
 public:
  // Throws unless logs can be kept.
  static void check_writable();

  explicit JobLog(LoggedJob job);
  std::unique_ptr<Sink> make_sink() const;
  void name_launcher(pid_t pid);
  // An array's is written only a few times a second: call it again at deadline().
  void note(Standing standing);
  Millis deadline() const { return has_news_ ? next_note_ : kForever; }
  void finish(Standing standing, const wire::Cause& outcome);

 private:
  LoggedJob job_;
  Fd lock_;
  bool has_news_ = false;
  Millis next_note_ = 0;
};

std::optional<LoggedJob> read_logged_job(const std::string& id);
// Oldest first.
std::vector<LoggedJob> list_logged_jobs();
// An empty name or pool stands for any.
std::vector<LoggedJob> logged_jobs_named(std::string_view name, std::string_view pool);
// By id or name; with neither, any. One that runs goes before those that have ended, of which the
// latest counts. Throws if that leaves a choice.
std::optional<LoggedJob> find_logged_job(const std::string& id_or_name, std::string_view pool = {});
// Waits for its launcher to end. Nothing if the log has been removed.
std::optional<wire::Cause> await_outcome(const LoggedJob& job);

// Where a job's log is, whether or not there is one.
std::string log_directory_of(std::string_view id);

}  // namespace convene
