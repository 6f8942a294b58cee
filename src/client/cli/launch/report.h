#pragma once

#include <map>

#include "client/cli/launch/attempt_record.h"
#include "client/display/json.h"
#include "common/os/fd.h"

namespace convene {

// The file of --report. docs/reference/formats.md gives its format.
class Report {
 public:
  // Opens the file at once, so that a bad path is known before the job runs.
  Report(std::string path, bool is_array, std::uint32_t umask);

  void add(const AttemptRecord& attempt, const std::vector<std::string>& host_names,
           bool is_restarted);
  void write(const wire::Cause& outcome);

 private:
  std::string path_;
  Fd file_;
  bool is_array_;
  Json content_;                                                     // the job, or an array of them
  std::map<std::uint32_t, std::vector<wire::JobSummary>> attempts_;  // by index, until the last
};

}  // namespace convene
