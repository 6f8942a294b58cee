// Every run from its submission to its end. This part takes runs in, gives their tries hosts as
// these come free, keeps their deadlines, and decides what follows each attempt. No client takes
// part in any of that, so a run goes on the same whether or not anyone looks at it.
#pragma once

#include "daemon/core/root/attempts.h"
#include "daemon/core/root/examiner.h"
#include "daemon/core/root/queue.h"
#include "daemon/core/root/records.h"
#include "daemon/core/root/roster.h"
#include "daemon/core/root/run.h"
#include "daemon/core/root/shared_variables.h"
#include "daemon/core/root/shipments.h"
#include "daemon/core/root/warm_hosts.h"

namespace convene::core {

class Runs {
 public:
  struct Parts {
    Context& context;
    Members& members;
    Polls& polls;
    Resources& resources;
    Viewers& viewers;
    Attempts& attempts;
    Examiner& examiner;
    Records& records;
    Shipments& shipments;
  };

  explicit Runs(Parts parts) : root_(parts), hardware_(parts.context, parts.members, parts.polls) {}

  void submit(const Request& request, wire::Submit order);
  // `number` is that of a run, or of a job. One job of an array is signalled or ended alone.
  void signal(JobNumber number, int signal);
  void end(JobNumber number, const wire::Cause& cause, int signal);
  void end_all(const wire::Cause& cause, int signal, bool only_queued = false);
  void release_output(JobNumber run);
  void on_reader_gone(JobNumber run);
  void on_output_taken(JobNumber run);
  void on_not_forked(const wire::NotForked& news);
  // `is_news` is false for hosts that have only failed to come back.
  void tell_if_spare(HostIndex host, const wire::Cause& loss);
  void on_hosts_lost(const HostSet& hosts, const wire::Cause& cause, bool is_news);
  // Settles the attempts that have ended, and starts what can start. Call it after every event.
  void advance();

  Millis next_deadline() const {
    return std::min({deadlines_.next(), last_looks_.next(), host_waits_.next()});
  }
  void on_deadline();

  // The run that has this number, or a job with it; else 0.
  JobNumber run_of(JobNumber number) const;
  // Whether `number` is one job of an array.
  bool is_in_array(JobNumber number) const;
  // Adds the runs that `wanted` names, or all, and their jobs.
  void describe(std::string_view wanted, wire::TreeState& state) const;
  bool empty() const { return runs_.empty(); }

 private:
  // A host that could not start a run's program. It is tried again after ever longer pauses, since
  // the program may only have been in the middle of a rebuild.
  struct SetAside {
    std::string problem;  // until that has been told
    Millis pause = 0;
    Millis until = kNever;  // never: it is being tried again
  };

  struct Entry {
    Run run;
    wire::JobSpec spec;  // with only those variables that select devices
    SharedVariables::Environment environment;
    Bytes instructions;
    Millis timeout = 0;
    std::size_t bytes = 0;
    std::string output_directory;
    Request submission;
    bool only_place = false;
    bool is_paused = false;  // between SIGSTOP and SIGCONT
    bool awaits_hosts = false;
    std::uint32_t most_hosts = 0;    // that an attempt has had
    std::unique_ptr<Roster> roster;  // if it came with its placement, and has restarts
    std::uint8_t looks_left = 10;    // only the first few timeouts of an array are explained
    // A host that cannot start the program is set aside, unless it turns out that none can.
    bool may_move = false;
    bool has_run_somewhere = false;
    std::map<HostIndex, SetAside> set_aside;
    WarmHosts warm_hosts;

    JobNumber number() const { return spec.run; }
    bool is_array() const { return run.as_submitted().is_array(); }
    bool is_detached() const { return run.as_submitted().detached; }
  };

  // runs.cpp
  void check(const wire::Submit& order) const;
  void widen_devices(std::vector<std::string>& variables) const;
  void confirm(JobNumber number);
  void accept(Entry& entry);
  void open_channel(Entry& entry);
  void stop(Entry& entry, const wire::Cause& cause, int signal);
  void on_attempt_ended(Attempts::Ended ended);
  bool set_host_aside(Entry& entry, const Attempts::Ended& ended);
  void review_hosts_set_aside(Entry& entry);
  void time_out(JobNumber number, JobNumber main);
  void finish(Entry& entry);
  void erase(Entry& entry);
  void describe(const Entry& entry, std::uint32_t runs_ahead, wire::TreeState& state) const;

  // scheduling.cpp
  void enqueue(Entry& entry, bool at_front);
  bool start_next_in_queue();
  bool start_placed(Entry& entry);
  void start(Entry& entry, Allotment allotment);
  void dequeue(JobNumber number);
  bool may_wait_for_hosts(const Entry& entry, const Hardware::View& view) const;

  // restarts.cpp
  enum class HostWait { notice, give_up };
  bool prepare_restart(Entry& entry, Attempts::Ended& ended);
  std::optional<Allotment> place_restart(const Entry& entry, const Hardware::View& view) const;
  void await_hosts(Entry& entry);
  void give_up_restart(Entry& entry);
  void stop_awaiting_hosts(Entry& entry);
  HostSet missing_hosts(const Entry& entry) const;
  void on_hosts_changed();
  void warm_spares(Entry& entry);
  void on_host_wait(Entry& entry, HostWait step);
  void tell_of_restart(const Entry& entry, const Run::Try& next, const Placement& placement);

  Parts root_;
  Hardware hardware_;
  SharedVariables variables_;
  std::map<JobNumber, Entry> runs_;
  std::size_t bytes_ = 0;
  std::set<std::string> output_directories_;
  std::set<JobNumber> unconfirmed_;  // until it is known whether they can ever fit
  Queue queue_;
  std::set<JobNumber> placed_;  // runs that came with their placement, and have a try to start
  std::set<JobNumber> short_of_hosts_;  // they hold up no other run meanwhile
  std::uint64_t epoch_ = 0;             // of the Members, when those last looked
  Agenda<std::pair<JobNumber, HostWait>> host_waits_;
  std::vector<JobNumber> touched_;                     // runs that may be done
  Agenda<std::pair<JobNumber, JobNumber>> deadlines_;  // of a run, or of one job in an array
  Agenda<JobNumber> last_looks_;                       // at attempts whose time is about to run out
};

}  // namespace convene::core
