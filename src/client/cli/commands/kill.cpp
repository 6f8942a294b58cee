// convene kill: end a job, or signal its ranks.
#include <algorithm>
#include <csignal>

#include "client/cli/jobs/job_log.h"
#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/lookup.h"
#include "client/cli/options/arguments.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

// Longer than any usual --grace.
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
  fail("{} has been told to end, but has not yet\n`convene kill -s KILL {}` does not wait for it",
       title_of(job), printable(job.id));
}

void end_job(Control& control, const wire::JobSummary& job, int signal) {
  const wire::Cause cause{.kind = "killed",
                          .status = 128 + signal,
                          .message = "the job was ended by `convene kill` on " + host_name()};
  control.send(wire::Watch{job.run});
  control.send(wire::End{job.run, cause, signal});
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

int kill_job(const Arguments& arguments) {
  const int signal = parse_signal(arguments.text("--signal", "TERM"));
  if (!arguments.has("--signal") && end_detached_array(arguments.operand(0))) return 0;
  const auto [tree, job] = require_job(arguments.operand(0));
  if (!arguments.has("--signal") || signal == SIGKILL) {
    end_job(*tree.control, job, signal);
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
};

}  // namespace convene
