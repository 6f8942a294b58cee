// The output and outcome of detached jobs, in the user's state directory. A recorder writes them,
// and any command reads them. docs/reference/formats.md gives the format.
#pragma once

#include "common/wire/job.h"

namespace convene {

struct LoggedJob {
  wire::RunSummary run;  // it has ended if its outcome was stored
  std::string pool;
  std::string shown_id;
};

class JobLogs {
 public:
  explicit JobLogs(const std::string& state_directory);
  // Those of this process's own state directory.
  JobLogs();

  // Throws unless logs can be kept.
  void check_writable() const;
  // Where a job's log is, whether or not there is one.
  std::string directory_of(std::string_view id) const;
  bool write(const LoggedJob& job) const;
  // Of those that are over a week old, only the latest stay, and every failure that is still news.
  void remove_old() const;

  std::optional<LoggedJob> read(const std::string& id) const;
  // Oldest first. If a tree is given, only those of its jobs.
  std::vector<LoggedJob> list(std::string_view tree = {}) const;

  enum class Mark {
    told,      // someone has been given its status
    reported,  // by `wait --all`, which tells of each job once
  };
  void mark(std::string_view id, Mark mark) const;
  bool has_mark(std::string_view id, Mark mark) const;

 private:
  std::string path_of(std::string_view id, Mark mark) const;
  bool is_news(const LoggedJob& job) const;

  std::string state_directory_;
  std::string directory_;
};

}  // namespace convene
