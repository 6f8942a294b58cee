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

bool lists(const wire::TreeState& state, const wire::Watch& watched) {
  if (watched.batch != 0) return std::ranges::count(state.batches, watched.batch) > 0;
  return std::ranges::count(state.jobs, watched.run, &wire::JobSummary::run) > 0;
}

// False if it has not ended in time.
template <class Order>
bool order_end(Control& control, const wire::Watch& watched, const Order& order) try {
  control.send(watched);
  control.send(order);
  const Millis deadline = monotonic_millis() + kEndPatience;
  while (const std::optional<wire::Frame> frame = control.receive(deadline)) {
    if (frame->is<wire::RunEnded>() || frame->is<wire::BatchEnded>()) return true;
    if (frame->is<wire::Watch>() && !lists(frame->as<wire::TreeState>(), watched)) return true;
  }
  return false;
} catch (const DaemonLost&) {
  return true;  // a job's own tree ends with it
}

void end_job(const FoundJob& found, const wire::Cause& cause, int signal) {
  const JobNumber run = found.job.run;
  if (!order_end(*found.tree.control, {run}, wire::End{run, cause, signal})) fail_to_end(found.job);
}

void end_batch(const Subject& subject, const wire::Cause& cause, int signal) {
  const auto& [tree, batch] = *subject.batch;
  if (!order_end(*tree.control, {.batch = batch}, wire::EndBatch{batch, cause, signal})) {
    fail_to_end(subject.summary());
  }
  // Other commands go by the log, so it must be complete too.
  const Deadline deadline(kEndPatience);
  for (; subject.log && subject.log->is_running(); poll(nullptr, 0, kEndCheck)) {
    if (deadline.passed()) fail_to_end(subject.summary());
  }
}

void signal_ranks(const Subject& subject, int signal) {
  const FoundTree& tree = subject.batch ? subject.batch->tree : subject.live->tree;
  const auto jobs = subject.batch ? subject.batch->jobs() : std::vector{subject.live->job};
  if (std::ranges::all_of(jobs,
                          [](const auto& job) { return job.state == wire::JobState::queued; })) {
    fail("{} has no ranks to signal yet; without -s, this cancels it", title_of(subject.summary()));
  }
  Control& control = *tree.control;
  for (const wire::JobSummary& job : jobs) control.send(wire::Signal{job.run, signal});
  try {
    // Requests are taken in order, so this reply shows that the signal is on its way.
    if (control.call<wire::TreeState>(wire::DescribeTree{}, monotonic_millis() + kEndPatience)) {
      return;
    }
  } catch (const DaemonLost&) {
    return;  // the signal has ended the job and its tree
  }
  throw Error(describe_silence(subject.summary().id));
}

int kill_job(const Arguments& arguments) {
  const int signal = parse_signal(arguments.text("--signal", "TERM"));
  const Subject subject = require_subject(arguments.operand(0));
  if (!subject.live && !subject.batch) subject.refuse_as_ended();
  const wire::Cause cause{wire::CauseKind::killed, 128 + signal,
                          "the job was ended by `convene kill` on " + host_name()};
  if (arguments.has("--signal") && signal != SIGKILL) {
    signal_ranks(subject, signal);
  } else if (subject.batch) {
    end_batch(subject, cause, signal);
  } else {
    end_job(*subject.live, cause, signal);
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
