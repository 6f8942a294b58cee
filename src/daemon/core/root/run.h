// One run: all that a user submitted at once, which is a job with its restarts or an array. This
// is the bookkeeping alone: which tries are left, what follows each, and what they add up to.
#pragma once

#include <map>
#include <memory>

#include "common/wire/control_messages.h"
#include "daemon/core/agenda.h"

namespace convene::core {

class Run {
 public:
  // What a restart follows.
  struct Failure {
    Placement placement;
    HostSet lost;
    Millis at = 0;
  };

  // One try at one job.
  struct Try {
    std::uint32_t index = wire::kNoIndex;
    std::uint32_t attempt = 0;
    JobNumber first = 0;  // the number of attempt 0, once that has started
    Millis deadline = kNever;
    bool is_cancelled = false;       // it was ended by a client, so it is not restarted
    std::optional<Failure> failure;  // of the attempt before, until this one has been announced
  };

  Run(wire::RunSummary summary, const IndexSet& array, std::uint32_t max_restarts);

  bool has_tries() const { return !waiting_.empty() || !unstarted_.empty(); }
  bool is_done() const { return !has_tries() && running_.empty(); }
  bool is_stopped() const { return stop_ != nullptr; }
  // Null unless the next try is a restart.
  const Failure* next_failure() const {
    return !waiting_.empty() && waiting_.front().failure ? &*waiting_.front().failure : nullptr;
  }
  bool has_started() const { return summary_.job.started_at != 0; }
  const std::map<JobNumber, Try>& running() const { return running_; }

  // Takes the next try, as the job with this number.
  Try& begin(JobNumber number, std::uint32_t size, Millis time_of_day);
  void set_size(std::uint32_t ranks) { summary_.job.size = ranks; }
  void cancel(JobNumber number) { running_.at(number).is_cancelled = true; }
  // What should follow the attempt, if it is not moved.
  wire::Sequel sequel_of(const wire::JobSummary& job, bool was_stopped, Millis now) const;
  void conclude(const wire::JobSummary& job, wire::Sequel sequel, Failure failure);
  // No more tries begin. Gives false if it was stopped already; the first cause stands.
  bool stop(const wire::Cause& cause);

  wire::RunSummary summary() const;
  const wire::RunSummary& as_submitted() const { return summary_; }
  // Once it is done.
  wire::RunEnded outcome(Millis time_of_day) const;

 private:
  wire::RunSummary summary_;  // its cause is the first failure that no restart made good
  std::uint32_t max_restarts_;
  std::vector<Try> waiting_;
  IndexSet unstarted_;
  IndexSet unfinished_;  // the indices that have not succeeded
  std::map<JobNumber, Try> running_;
  std::unique_ptr<wire::Cause> stop_;
};

}  // namespace convene::core
