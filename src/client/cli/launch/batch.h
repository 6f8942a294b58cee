#pragma once

#include <deque>
#include <functional>
#include <map>

#include "client/cli/launch/run_options.h"
#include "client/cli/launch/scorecard.h"
#include "client/cli/launch/tree.h"
#include "client/cli/streams/job_input.h"
#include "client/cli/streams/job_output.h"

namespace convene {

// The jobs of one `convene run`: a single one or an array, each through as many attempts as it
// gets.
class Batch {
 public:
  Batch(const RunOptions& options, Tree& tree, JobOutput& output, JobInput& input);

  void submit_more();
  // Whether there were any. Frames may have come meanwhile.
  bool end_overdue_jobs();
  Millis deadline() const;
  void on_frame(const wire::Frame& frame);

  void signal(int number);
  // Ends every job and starts no more. The first cause stands.
  void stop(const wire::Cause& cause, int signal);
  // Asks Slurm. If it is ending its job, that is the cause of whatever the ranks do next.
  bool stop_if_slurm_is_ending();
  // The daemon has gone, and so has every job.
  void abandon(const wire::Cause& cause);

  // For those who wait for the whole.
  void announce_end(const wire::Cause& outcome);

  bool is_done() const;
  bool is_stopped() const { return stop_.has_value(); }
  const std::string& first_id() const { return first_id_; }
  // What gives the exit status.
  wire::Cause outcome() const;
  // What is left to say once all output has been written.
  std::vector<std::string> closing_messages() const;
  Standing standing() const;

  // Called with the last attempt at each job.
  std::function<void(const RunRecord&)> on_job_ended;

 private:
  void submit(std::optional<std::uint32_t> index, std::uint32_t attempt, Millis deadline);
  void on_tree_state(const wire::TreeState& state);
  void on_submitted(const wire::Submitted& reply);
  void on_placed(const wire::JobSummary& job);
  void on_output(const wire::Output& output);
  void on_exits(const wire::RankExits& news);
  void on_failed(const wire::RunFailed& failed);
  void on_killed(const wire::EndBatch& order);
  void on_ended(const wire::JobSummary& job);
  void record(const RunRecord& run);
  void conclude(const RunRecord& run);
  bool may_restart(const RunRecord& run) const;
  void restart(const RunRecord& run);
  void time_out(RunRecord& run);
  void say_of(const RunRecord& run, const std::string& message);
  RunRecord* find(JobNumber run);
  bool is_stopped_by(const wire::Cause& cause) const {
    return stop_ && stop_->message == cause.message;
  }
  bool is_leaders_abort(const wire::Cause& cause) const {
    return options_.leader && cause.kind == wire::CauseKind::abort;
  }
  bool is_slurm_step() const { return tree_.own && tree_.own->launcher == "slurm"; }
  bool is_array() const { return !options_.array.empty(); }

  const RunOptions& options_;
  Tree& tree_;
  JobOutput& output_;
  JobInput& input_;
  wire::Submit request_;

  RankSet unsubmitted_;
  std::deque<RunRecord> unconfirmed_;
  std::map<JobNumber, RunRecord> runs_;
  std::size_t queued_ = 0;  // submitted, and not yet placed
  std::vector<int> early_signals_;
  bool is_suspended_ = false;  // between SIGSTOP and SIGCONT
  std::string first_id_;

  std::optional<wire::Cause> stop_;  // why the launcher is ending its jobs
  bool ended_by_slurm_ = false;
  bool was_refused_ = false;
  Scorecard scorecard_;
  Millis started_at_ = 0;
  RunRecord shown_at_end_;  // what standing() names when no job runs
  wire::Cause first_failure_;
  std::string first_failures_file_;
};

}  // namespace convene
