// convene kill: end a job, or signal its ranks.
#include <algorithm>
#include <csignal>

#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/kill_request.h"
#include "client/cli/jobs/lookup.h"
#include "client/cli/options/arguments.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

// Longer than any usual --grace.
constexpr Millis kEndPatience = 60000;
constexpr int kEndCheck = 10;

// "TERM", "SIGTERM", "term" or "15".
int parse_signal(const std::string& text) {
  const std::string name = lower_case(text);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    const std::string known = lower_case(signal_name(number));
    if (known == name || known == "sig" + name || parse_number<int>(name) == number) return number;
  }
  fail("'{}' is not a signal; give a name such as USR1, or a number", printable(text));
}

[[noreturn]] void fail_to_end(const wire::JobSummary& job) {
  fail("{} has been told to end, but has not yet\n`convene kill -s KILL {}` does not wait for it",
       title_of(job), printable(job.id));
}

void await_end(Control& control, const wire::JobSummary& job) {
  const Millis deadline = monotonic_millis() + kEndPatience;
  while (const auto frame = control.receive(deadline)) {
    if (frame->is<wire::RunEnded>()) return;
    if (frame->is<wire::Watch>()) {
      const auto jobs = frame->as<wire::TreeState>().jobs;
      const auto is_of_run = [&](const wire::JobSummary& each) { return each.run == job.run; };
      if (std::none_of(jobs.begin(), jobs.end(), is_of_run)) return;
    }
  }
  fail_to_end(job);
}

void end_job(Control& control, const wire::JobSummary& job, const KillRequest& request) {
  control.send(wire::Watch{job.run});
  control.send(wire::End{job.run, request.cause(), request.signal});
  try {
    await_end(control, job);
  } catch (const DaemonLost&) {
    return;  // a job's own tree ends with it
  }
}

void signal_job(Control& control, const wire::JobSummary& job, int signal) {
  control.send(wire::Signal{job.run, signal});
  try {
    // Requests are taken in order, so this reply shows that the signal is on its way.
    if (control.call<wire::TreeState>(wire::DescribeTree{}, monotonic_millis() + kEndPatience)) {
      return;
    }
  } catch (const DaemonLost&) {
    return;  // the signal has ended the job and its tree
  }
  throw Error(describe_silence(job.id));
}

void ask_launcher(const Subject& subject, const KillRequest& request) {
  request.send_to(launcher_of(*subject.log));
  const Deadline deadline(kEndPatience);
  for (; request.ends_job && subject.log->is_running(); poll(nullptr, 0, kEndCheck)) {
    if (deadline.passed()) fail_to_end(subject.summary());
  }
}

int kill_job(const Arguments& arguments) {
  const int signal = parse_signal(arguments.text("--signal", "TERM"));
  const KillRequest request{signal, !arguments.has("--signal") || signal == SIGKILL};
  const Subject subject = require_subject(arguments.operand(0));
  // The daemons know neither an array nor a job that is about to be restarted.
  if (subject.log && !subject.log->outcome && (subject.log->is_array || !subject.live)) {
    ask_launcher(subject, request);
    return 0;
  }
  if (!subject.live) subject.refuse_as_ended();
  const auto& [tree, job] = *subject.live;
  if (request.ends_job) {
    end_job(*tree.control, job, request);
  } else if (job.state == wire::JobState::queued) {
    fail("{} has no ranks to signal yet; without -s, this cancels it", title_of(job));
  } else {
    signal_job(*tree.control, job, signal);
  }
  return 0;
}

constexpr Option kOptions[] = {{"-s, --signal", "SIGNAL", "Only send each rank this signal"}};
constexpr OptionGroup kGroups[] = {{"Options", kOptions}};

}  // namespace

extern constinit const Command kKillCommand{
    .name = "kill",
    .operands = "[JOB]",
    .summary = "End a job, or signal its ranks",
    .groups = kGroups,
    .examples = "convene kill halo\nconvene kill -s USR1 halo",
    .main = kill_job,
    .max_operands = 1,
    .advice = "a signal follows -s, as in `convene kill -s KILL`",
};

}  // namespace convene
