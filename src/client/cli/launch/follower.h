// The reader of one run. It turns the root's events into output, messages, files, the report and
// the history, and decides nothing about the run itself. `convene run` has one, and a recorder has
// one for each detached run, so both give the same results.
#pragma once

#include <map>

#include "client/cli/launch/report.h"
#include "client/cli/streams/job_output.h"
#include "client/cli/tree/control.h"

namespace convene {

// What the user has asked of the reader. For a detached run it travels with the Submit.
struct Instructions {
  OutputOptions output;
  std::string report_path;
  std::string state_directory;
  bool is_array = false;
  bool keep_going = false;
  RankSet readers;  // of the standard input
  // If the job explains its own abort: what to record for one that has no message.
  std::string meaning_of_abort;
  void fields(wire::Fields& f);
};

class Follower {
 public:
  // Opens the files, so that a bad path is known before the job runs.
  explicit Follower(Instructions instructions);

  void connect(Control& control, const wire::TreeState& tree, wire::RunSummary run);
  void on_submitted(const wire::Submitted& reply);
  void on_frame(const wire::Frame& frame);
  // Moves the output on. Call it whenever one of its waits or its deadline says so.
  void advance();
  JobOutput& output() { return output_; }

  // Asks the root to end the run. The first cause stands, and has been said by the caller.
  void stop(const wire::Cause& cause, int signal);
  void fail_with(const wire::Cause& cause);
  // Asks Slurm. If it is ending its job, that is the cause of whatever the ranks do next.
  bool stop_if_slurm_is_ending();
  // The daemon has gone, and with it the run. `indices` are the array's.
  void abandon(const wire::Cause& cause, const IndexSet& indices);

  bool is_stopped() const { return stop_.has_value(); }
  bool has_timed_out() const { return has_timed_out_; }
  bool has_ended() const { return ended_.run.has_ended(); }
  const wire::RunSummary& run() const { return ended_.run; }
  void set_outcome(wire::Cause cause) { ended_.run.job.cause = std::move(cause); }
  // For the history, so that a job that has failed is found by its id while its run goes on.
  std::string take_failed_lines() { return std::exchange(failed_lines_, ""); }
  // The rest is for when it has ended.
  std::string history_lines() const;
  // Writes what is left: output, the last messages and the report. Gives true when that is done.
  bool wind_up();
  // Credits are no longer sent.
  void disconnect() { control_ = nullptr; }

 private:
  void on_placed(const wire::JobPlaced& placed);
  void on_output(const wire::Output& output);
  void on_notice(const wire::Notice& notice);
  void on_evidence(const wire::Evidence& evidence);
  void on_failed(const wire::JobFailed& failed);
  void on_stopped(const wire::Cause& cause);
  void on_lingering(const wire::Lingering& news);
  void on_attempt_ended(wire::AttemptEnded ended);
  void on_run_ended(wire::RunEnded ended);
  void conclude(AttemptRecord attempt, wire::Sequel sequel);
  void tell_of_killed_ranks(const AttemptRecord& record);
  void say_last_words();
  wire::Cause completed(wire::Cause cause, std::uint32_t index) const;
  std::string explained(const wire::Cause& cause, std::uint32_t index) const;
  void say_of(std::uint32_t index, const std::string& message);
  std::string name_ranks(const wire::JobSummary& job, const RankSet& ranks) const;

  const Instructions instructions_;
  JobOutput output_;
  std::optional<Report> report_;
  Control* control_ = nullptr;
  std::string pool_;
  bool is_slurm_step_ = false;
  std::vector<std::string> host_names_;

  wire::RunEnded ended_;
  std::map<JobNumber, AttemptRecord> jobs_;
  AttemptRecord shown_;  // the first job that failed for good, else the last
  bool has_failed_ = false;
  std::string first_failures_file_;
  std::string failed_lines_;  // for the history
  std::size_t failures_kept_ = 0;
  IndexSet succeeded_;
  IndexSet told_of_;  // only the first few indices to have trouble get messages
  std::map<std::uint32_t, Findings> findings_;  // by index, until its attempt has ended
  bool has_told_of_breakpoint_ = false;

  std::optional<wire::Cause> stop_;
  bool ended_by_slurm_ = false;
  bool has_timed_out_ = false;
  bool has_told_of_lingering_ = false;
  enum class Phase { following, draining, saying_last_words } phase_ = Phase::following;
};

}  // namespace convene
