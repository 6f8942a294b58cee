#pragma once

#include "common/wire/stack_messages.h"
#include "daemon/core/root/attempts.h"
#include "daemon/core/root/polls.h"

namespace convene::core {

// Looks at jobs when nobody is watching: at those that have been quiet for long, and at those whose
// time is about to run out, since ending a job destroys the evidence. What it finds goes to the
// run's reader, which tells the user and keeps it.
//
// A job has stalled when look after look finds that no rank has done anything since the one before.
class Examiner {
 public:
  // How long before a job's time runs out its look begins, at most.
  static constexpr Millis kLead = 2500;

  Examiner(Context& context, Members& members, Polls& polls, Viewers& viewers, Attempts& attempts)
      : context_(context),
        members_(members),
        polls_(polls),
        viewers_(viewers),
        attempts_(attempts) {}

  void watch(const wire::JobSpec& spec);
  void forget(JobNumber main);
  void on_activity(JobNumber main);

  // Begins a look that is to be over in about `time`.
  void look_ahead(JobNumber main, Millis time);
  // Sends the reader that look, with what the daemons know now. Then it calls back.
  void send_evidence(JobNumber main, std::function<void()> on_sent);
  void examine_all();

  Millis next_deadline() const { return looks_due_.next(); }
  void on_deadline();
  bool is_idle() const { return jobs_.empty(); }

 private:
  struct Job {
    Millis stall_notice = 0;  // 0 once it has been given
    Millis stall_after = 0;
    Millis active_at = 0;         // its start, its last output, or the last look that saw it work
    Millis still_since = kNever;  // the first of the looks that have not
    bool is_notice_put_off = false;  // until the job has been active again
    bool is_looking_ahead = false;
    Bytes stacks;  // of the latest full look
    std::function<void()> on_looked;

    // The nearer of its two limits; 0 if it has neither.
    Millis limit() const;
  };

  HostSet hosts_of(JobNumber main) const;
  void look(JobNumber main, const wire::Look& how, std::function<void(Job&, const Bytes&)> on_done);
  Millis next_look_at(const Job& job) const;
  void plan_look(JobNumber main, const Job& job);
  void look_for_stall(JobNumber main, Job& job);
  void on_stall(JobNumber main, Job& job, const wire::StacksReport& report);
  void send(JobNumber main, wire::Evidence evidence, std::function<void()> on_sent);

  Context& context_;
  Members& members_;
  Polls& polls_;
  Viewers& viewers_;
  Attempts& attempts_;
  std::map<JobNumber, Job> jobs_;  // by each attempt's first job
  Agenda<JobNumber> looks_due_;
};

}  // namespace convene::core
