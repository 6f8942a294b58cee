// convene kill: end a job, or signal its ranks.
#include <algorithm>
#include <csignal>

#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/lookup.h"
#include "client/cli/options/arguments.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

// Beyond the grace periods of its ranks and of what they leave running.
constexpr Millis kEndPatience = 60000;

// "TERM", "SIGTERM", "term" or "15".
int parse_signal(const std::string& text) {
  const std::string name = lower_case(text);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    const std::string known = lower_case(signal_name(number));
    if (known == name || known == "sig" + name || parse_number<int>(name) == number) return number;
  }
  fail("'{}' is not a signal; give a name such as USR1, or a number", printable(text));
}

void end_job(const Subject& subject, const wire::Cause& cause, int signal) try {
  const wire::JobSummary& job = subject.run.job;
  Control& control = *subject.tree->control;
  control.send(wire::End{job.number, cause, signal});
  const Millis deadline = monotonic_millis() + 2 * job.grace + kEndPatience;
  control.send(wire::Watch{job.number});
  while (const std::optional<wire::Frame> frame = control.receive(deadline)) {
    if (frame->is<wire::RunEnded>()) return;
    const std::vector<wire::RunSummary> runs = frame->as<wire::TreeState>().runs;
    if (runs.empty() || runs.front().has_ended()) return;
  }
  fail("{} has been told to end, but has not yet\n`convene kill -s KILL {}` does not wait for it",
       title_of(job), printable(job.id));
} catch (const DaemonLost&) {
  // A job's own tree ends with it.
  if (const auto again = identify(subject.run.job.id); again && !again->run.has_ended()) throw;
}

void signal_ranks(const Subject& subject, int signal) try {
  if (subject.live->state == wire::JobState::queued) {
    fail("{} has no ranks to signal yet; without -s, this cancels it", title_of(subject.run));
  }
  Control& control = *subject.tree->control;
  control.send(wire::Signal{subject.run.job.number, signal});
  // Requests are taken in order, so this reply shows that the signal is on its way.
  if (!control.call<wire::TreeState>(wire::DescribeTree{false},
                                     monotonic_millis() + kEndPatience)) {
    throw Error(describe_silence(subject.run.job.id));
  }
} catch (const DaemonLost&) {
  return;  // the signal has ended the job and its tree
}

int kill_job(const Arguments& arguments) {
  const int signal = parse_signal(arguments.text("--signal", "TERM"));
  const Subject subject = require_subject(arguments.operand(0));
  subject.require_live();
  if (arguments.has("--signal") && signal != SIGKILL) {
    signal_ranks(subject, signal);
  } else {
    end_job(subject,
            {wire::CauseKind::killed, 128 + signal,
             "the job was ended by `convene kill` on " + host_name()},
            signal);
  }
  return 0;
}

constexpr Option kKillOptions[] = {{"-s, --signal", "SIGNAL", "Only send each rank this signal"}};
constexpr OptionGroup kKillGroups[] = {{"Options", kKillOptions}};

}  // namespace

extern constinit const Command kKillCommand{
    .name = "kill",
    .operands = "[JOB]",
    .summary = "End a job, or signal its ranks",
    .groups = kKillGroups,
    .examples = "convene kill halo\nconvene kill -s USR1 halo",
    .main = kill_job,
    .max_operands = 1,
    .advice = "a signal follows -s, as in `convene kill -s KILL`",
};

}  // namespace convene
