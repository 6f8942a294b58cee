#pragma once

#include "client/cli/jobs/standing.h"
#include "client/cli/launch/run_record.h"

namespace convene {

// How the jobs of an array have fared.
class Scorecard {
 public:
  explicit Scorecard(RankSet indices) : indices_(std::move(indices)) {}

  void add(const RunRecord& run);
  // Only the first few indices to have trouble get messages; a job outside an array always does.
  bool may_tell_of(const RunRecord& run) const;
  void mark_told_of(std::uint32_t index) { told_of_.add(index); }

  bool has_failure() const { return failed_ > 0; }
  ArrayTally tally(std::uint32_t running) const;
  // The indices to run again; empty if all succeeded.
  std::string describe_end() const;

 private:
  RankSet indices_;
  RankSet succeeded_;
  RankSet told_of_;
  std::uint32_t failed_ = 0;
};

}  // namespace convene
