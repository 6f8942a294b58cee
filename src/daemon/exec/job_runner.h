#pragma once

#include "daemon/exec/binder.h"
#include "daemon/exec/job_copies.h"
#include "daemon/exec/last_words.h"
#include "daemon/exec/leftovers.h"
#include "daemon/exec/lifeline.h"
#include "daemon/exec/mpi/support.h"
#include "daemon/exec/oom_watch.h"
#include "daemon/exec/rank_input.h"
#include "daemon/exec/rank_output.h"
#include "daemon/exec/rank_start.h"

namespace convene::exec {

// One job's processes on this host. It binds and starts the ranks, signals them, and when they
// have exited ends what they left running, drains their output and reports that it is done.
class JobRunner : public std::enable_shared_from_this<JobRunner> {
 public:
  JobRunner(const Services& services, const core::Job& job);

  void start(const core::Job& job);
  void fail_to_start(std::string_view problem);
  void signal(int number, bool ending);
  void feed_input(const Bytes& data) { input_.feed(data); }
  void grant_output(std::uint64_t bytes) { output_.grant(bytes); }
  // False if it was refused.
  bool on_front_event(const core::FrontEvent& event);
  void discard_output() { output_.discard(); }
  // Of a rank that still runs.
  LastWords latest_words_of(Rank rank) const { return read_last_words(output_.last_errors(rank)); }
  // As a rank that has been started got it.
  std::vector<std::string> environment_of(Rank rank) const {
    return recipe_->environment_of(rank, ranks_.index_of(rank));
  }

 private:
  struct Process {
    pid_t pid;
    Millis started_at;
  };

  void on_bound(wire::BindResult result);
  void prepare();
  void start_ranks();
  void on_started(Rank rank, StartedRank& started);
  void on_exit(Rank rank, const Exit& exit);
  LastWords last_words_of(Rank rank, const Exit& exit);
  void cannot_start(Rank rank, int status, std::string_view problem);
  void never_ran(Rank rank, int status);
  void give_up_on_unstarted();
  void account_for_start(Rank rank);
  void account_for_exit(const wire::RankExit& exit);
  void take_precautions();
  Leftovers::Hooks hooks_for_leftovers();
  void on_all_gone();
  void finish();

  const Services& services_;
  const JobNumber number_;
  const std::string id_;
  const RankSet ranks_;
  const Millis grace_;
  const bool keep_going_;
  const bool has_readers_;
  const bool is_watched_;
  std::shared_ptr<const RankRecipe> recipe_;

  bool is_preparing_ = true;  // no rank has been started or given up yet
  RankSet unstarted_;
  std::uint32_t unexited_;
  std::map<Rank, Process> processes_;
  std::set<pid_t> groups_;  // every rank's, living or not
  std::list<Lifeline> lifelines_;
  std::optional<OomWatch> oom_watch_;
  std::vector<int> pending_signals_;  // for the ranks that are still being started
  std::atomic<bool> cancelled_ = false;
  bool has_complained_ = false;
  bool is_ending_ = false;
  bool grace_has_run_out_ = false;
  int ending_signal_ = 0;   // the latest
  bool has_crash_ = false;  // a rank has failed by itself
  const std::time_t began_at_ = std::time(nullptr);
  Millis kill_at_ = core::kNever;

  RankOutput output_;
  RankInput input_;
  std::unique_ptr<Binder> binder_;
  JobCopies copies_;
  MpiSupport mpi_;
  const std::shared_ptr<python::WarmJob> warm_;  // only with --preimport
  io::Timer kill_timer_;
  io::Timer start_timer_;
  io::Timer precautions_timer_;
  Leftovers leftovers_;
};

}  // namespace convene::exec
