// The jobs that have hosts. An attempt is one try at one job, together with the jobs that it
// spawns: they share their cause and their end. This part starts them, decides which events are
// faults and which fault is the cause, ends them, and hands each finished attempt back to Runs.
//
// attempts.cpp has a job's ordinary life, and faults.cpp the judging of faults.
#pragma once

#include "daemon/core/root/names.h"
#include "daemon/core/root/resources.h"
#include "daemon/core/root/viewers.h"

namespace convene::core {

class Attempts {
 public:
  struct Ended {
    wire::JobSummary job;  // the first, with the attempt's cause
    bool was_stopped;      // its cause is that of the whole run
    bool may_move;         // to another host, if it cannot start on its only one
    bool is_untold;        // it could not start, and nobody has been told
    HostSet lost;          // while they ran some of its ranks
    Millis failed_at;
  };

  Attempts(Context& context, Members& members, Resources& resources, Viewers& viewers)
      : context_(context),
        members_(members),
        resources_(resources),
        viewers_(viewers),
        names_(context) {}

  JobNumber next_number() { return ++last_number_; }
  // `spec` has its number. With `may_move`, a failure to start on its only host is left untold.
  void start(wire::JobSpec spec, Allotment allotment, bool may_move);
  void signal(JobNumber main, int signal);
  // The first cause stands. With `is_run_wide`, the run's viewers have been told of this one.
  void end(JobNumber main, wire::Cause cause, int signal, bool is_run_wide);
  std::vector<Ended> take_ended() { return std::exchange(ended_, {}); }

  // From the hosts.
  void on_prepared(const wire::Prepared& prepared);
  void on_progress(HostIndex host, const wire::Progress& progress);
  void on_ask(HostIndex host, const wire::Ask& ask);
  void on_trouble(wire::Cause cause);
  void on_stranded(const wire::Stranded& stranded);
  void on_hosts_lost(const HostSet& hosts, const wire::Cause& cause, bool were_up);
  void pass_input(JobNumber number, const wire::Frame& input);
  void notify(JobNumber number, std::string message);
  // For when the reader has gone, with whatever output it had not yet taken.
  void release_output(JobNumber main);

  Millis next_deadline() const { return std::min(alarms_.next(), names_.next_deadline()); }
  void on_deadline();

  // Null unless it has hosts now.
  const wire::JobSummary* find(JobNumber number) const;
  // The attempt's first job, with its cause, and then the others.
  std::vector<wire::JobSummary> describe(JobNumber main) const;
  std::set<JobNumber> runs_with_job_named(std::string_view name) const;
  bool is_full() const { return jobs_.size() >= limits::kJobs; }
  const HostSet& silent_hosts() const { return silent_hosts_; }
  bool is_idle() const { return jobs_.empty() && attempts_.empty() && names_.is_idle(); }

 private:
  struct Job {
    wire::JobSpec spec;
    wire::JobSummary summary;
    Allotment allotment;
    bool launched = false;
    std::vector<wire::Frame> early_input;
    std::vector<int> early_signals;
    std::optional<Asker> spawner;  // until it has been told how the start went

    // Hosts that have yet to report each step.
    HostSet not_started;
    HostSet not_ending;
    HostSet not_done;

    RankSet in_library;
    RankSet unfinalized;
    std::map<Rank, std::int32_t> pids;  // of the ranks that exited with status 0
    bool has_waited = false;
    bool join_noticed = false;
    std::string if_nobody_joined;
    wire::Gone unannounced;
  };

  struct Attempt {
    Ended result;  // until the first job has ended, its summary has only run, index and cause
    std::set<JobNumber> jobs;
    bool keep_going = false;
    bool ulfm = false;
    bool has_survivor = false;
    wire::Cause first_death;  // with `ulfm`: the cause, if no rank survives
    bool ending = false;
    bool paused = false;                     // between SIGSTOP and SIGCONT
    std::optional<wire::Stranded> stranded;  // a cause, once the other hosts have added to it

    wire::Cause bystander;  // the failure of a rank that lost a peer, unless a better cause comes
    bool has_failed() const { return result.job.cause.is_failure(); }
  };

  enum class Alarm {
    announce_gone,     // tell the hosts which ranks have exited
    judge_stranded,    // ranks wait for one that has gone
    judge_leaver,      // one went without finalizing, and others may wait for it unseen
    judge_bystander,   // no other failure has come to explain that of a bystander
    notice_unjoined,   // name the ranks that have still not joined
    notice_lingering,  // name those that are slow to end
    no_answer,         // a host has not confirmed that it is ending its ranks
    no_exit,           // ranks should have died of SIGKILL by now; keep this one last
  };

  // attempts.cpp
  Job* find_job(JobNumber number);
  void spawn(const Asker& asker, Rank rank, wire::Spawn request);
  void place(wire::JobSpec spec, Allotment allotment, std::optional<Asker> spawner);
  void launch(Job& job);
  void advance(JobNumber number);
  void end_jobs(JobNumber main, int signal);
  void end_job(JobNumber number, int signal);
  void finish(Job& job);

  // faults.cpp
  void on_exits(Job& job, const wire::Progress& progress);
  void tell_of_deaths(JobNumber job, const RankSet& ranks);
  void tolerate(Attempt& attempt, JobNumber job, wire::Cause death);
  void on_alarm(Alarm alarm, Job& job);
  void notice_unjoined(Job& job);
  void fail_attempt(JobNumber main, wire::Cause cause);
  bool record(JobNumber main, wire::Cause cause, bool tell = true);
  void record_stranded(JobNumber main);
  wire::Cause leaver(const Job& job, Rank rank, const RankSet& waiting, std::string where) const;
  void give_up_on(Job& job, const HostSet& hosts, std::string_view why);

  Context& context_;
  Members& members_;
  Resources& resources_;
  Viewers& viewers_;
  Names names_;
  std::map<JobNumber, Job> jobs_;
  std::map<JobNumber, Attempt> attempts_;  // by their first jobs
  std::vector<Ended> ended_;
  Agenda<std::pair<JobNumber, Alarm>> alarms_;
  const HostIndex first_hosts_ = members_.size();  // every reader knows the names of these
  JobNumber last_number_ = 0;
  std::uint32_t ulfm_attempts_ = 0;
  HostSet silent_hosts_;  // given up on, though not lost
};

// As a job is shown while it is queued.
wire::JobSummary summarize(const Context& context, const wire::JobSpec& spec);

}  // namespace convene::core
