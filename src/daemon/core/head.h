#pragma once

#include "daemon/core/names.h"
#include "daemon/core/slots.h"

namespace convene::core {

using wire::ClientId;
using wire::kNoClient;

// The part of the core that only the root has. It admits jobs, decides why and when each one ends,
// and talks to the control clients. head.cpp has the messages, head_jobs.cpp a job's life,
// head_faults.cpp the judging of faults, and head_batches.cpp what a launcher's jobs share.
class Head {
 public:
  explicit Head(Context& context) : context_(context), slots_(*context.tree), names_(context) {}

  void on_frame(const wire::Frame& frame);
  void on_client_frame(const wire::FromClient& message);
  Millis next_deadline() const { return std::min(alarms_.next(), names_.next_deadline()); }
  void on_deadline();
  bool is_idle() const {
    return runs_.empty() && jobs_.empty() && batches_.empty() && names_.is_idle();
  }

 private:
  struct Job {
    wire::JobSpec spec;
    wire::JobSummary summary;
    bool launched = false;
    std::vector<wire::Frame> early_input;
    std::optional<Asker> spawner;  // until it has been told how the start went

    // Hosts that have yet to report each step.
    RankSet not_started;
    RankSet not_ending;
    RankSet not_done;

    RankSet in_library;
    RankSet unfinalized;
    std::map<Rank, std::int32_t> pids;  // of the ranks that exited with status 0
    bool has_waited = false;
    bool join_noticed = false;
    std::string if_nobody_joined;
    wire::Gone unannounced;
  };

  // A submitted job and all that it spawns. They share their output, their cause and their end.
  struct Run {
    ClientId client = kNoClient;
    std::set<JobNumber> jobs;
    bool keep_going = false;
    bool ending = false;
    bool stopped = false;  // between SIGSTOP and SIGCONT
    wire::Cause cause;
    std::optional<wire::Stranded> stranded;  // a cause, once the other hosts have added to it
    wire::JobSummary summary;                // of the submitted job, once that has ended
  };

  // See wire::JobSpec::in_batch. It ends once it has an outcome and no runs.
  struct Batch {
    ClientId launcher = kNoClient;
    std::set<JobNumber> runs;
    std::set<ClientId> watchers;
    std::optional<wire::Cause> outcome;
  };

  enum class Alarm {
    announce_gone,    // tell the hosts which ranks have exited
    judge_stranded,   // ranks wait for one that has gone
    judge_leaver,     // one went without finalizing, and others may wait for it unseen
    notice_unjoined,  // name the ranks that have still not joined
    no_answer,        // a host has not confirmed that it is ending its ranks
    no_exit,          // ranks should have died of SIGKILL by now
  };
  static constexpr Alarm kAlarms[] = {Alarm::announce_gone, Alarm::judge_stranded,
                                      Alarm::judge_leaver,  Alarm::notice_unjoined,
                                      Alarm::no_answer,     Alarm::no_exit};

  struct Request {
    ClientId client;
    wire::Kind kind;
    std::uint32_t tag;
  };

  // head.cpp
  void on_ask(HostIndex host, const wire::Ask& ask);
  std::vector<JobNumber> runs_of(ClientId client) const;
  void on_client_gone(ClientId client);
  void on_watch(ClientId client, const wire::Watch& watch);
  void on_close(const Request& request);
  void on_hosts_changed();
  void shut_down_if_closing();
  wire::TreeState state() const;
  void send_to(ClientId client, wire::Kind kind, std::uint32_t tag, Bytes payload);
  template <class Message>
  void reply(const Request& request, const Message& message) {
    send_to(request.client, request.kind, request.tag, Bytes(wire::encode(message)));
  }
  template <class Event>
  void tell_client(JobNumber run, const Event& event) {
    reply({runs_.at(run).client, Event::kKind, 0}, event);
  }

  // head_jobs.cpp
  Job* find_job(JobNumber number);
  void submit(const Request& request, wire::JobSpec spec);
  void spawn(const Asker& asker, Rank rank, wire::Spawn request);
  Job& admit(wire::JobSpec spec);
  void start_queued_jobs();
  void start(Job& job);
  void launch(Job& job);
  void pass_input(Job& job, const wire::Frame& input);
  void on_progress(HostIndex host, const wire::Progress& progress);
  void advance(JobNumber number);
  void signal(JobNumber run, int signal);
  void end_run(JobNumber run, int signal);
  void end_runs(const std::vector<JobNumber>& runs, const wire::Cause& cause, int signal);
  void end_job(JobNumber number, int signal);
  void finish(Job& job);

  // head_faults.cpp
  void on_exits(Job& job, const wire::Progress& progress);
  void on_trouble(HostIndex host, wire::Cause cause);
  void on_stranded(const wire::Stranded& stranded);
  void on_hosts_lost(wire::HostsLost lost);
  void on_alarm(Alarm alarm, Job& job);
  void fail_run(JobNumber run, wire::Cause cause);
  void record(JobNumber run, wire::Cause cause);
  void record_stranded(JobNumber run);
  wire::Cause leaver(const Job& job, Rank rank, const RankSet& waiting,
                     std::string_view where) const;
  // Of the first of these hosts to be lost; no failure if none was.
  wire::Cause loss_of(const HostSet& hosts) const;
  void give_up_on(Job& job, const HostSet& hosts, std::string_view why);

  // head_batches.cpp
  JobNumber batch_of(ClientId launcher) const;  // 0 if it has none
  JobNumber join_batch(ClientId launcher, JobNumber run);
  void leave_batch(JobNumber number, JobNumber run);
  void end_batch(const wire::EndBatch& order);
  void conclude_batch(JobNumber number, wire::Cause outcome);
  void announce_if_ended(JobNumber number);

  Context& context_;
  Slots slots_;
  Names names_;
  std::map<JobNumber, Job> jobs_;
  std::map<JobNumber, Run> runs_;
  std::map<JobNumber, Batch> batches_;
  std::set<JobNumber> queue_;
  Agenda<std::pair<JobNumber, Alarm>> alarms_;
  std::set<std::pair<JobNumber, ClientId>> watchers_;  // run 0 is every run
  JobNumber last_job_ = 0;
  std::uint64_t runs_ended_ = 0;
  std::uint64_t runs_failed_ = 0;

  std::optional<Request> opening_;                       // the TreeSpec, until it is answered
  ClientId owner_ = kNoClient;                           // the tree ends with this client
  std::vector<std::pair<RankSet, wire::Cause>> losses_;  // in order
  HostSet silent_hosts_;
  bool is_open_ = false;
  bool closing_ = false;
  bool shut_down_ = false;
  std::vector<Request> closers_;
};

}  // namespace convene::core
