// convene logs and convene attach: a job's output, for those who are not its launcher.
#include <csignal>

#include "client/cli/jobs/job_log.h"
#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/log_segments.h"
#include "client/cli/jobs/lookup.h"
#include "client/cli/jobs/watching.h"
#include "client/cli/options/arguments.h"
#include "client/display/console.h"
#include "common/base/text.h"

namespace convene {
namespace {

// A detached job's output is in its log. With `follow`, this gives how the job ended.
wire::RunSummary show_log(const Subject& subject, bool follow) {
  const std::string id = subject.is_whole_run() || !subject.tree
                             ? subject.run.job.id
                             : wire::job_id(subject.tree->state.id, subject.run.job.run);
  SegmentReader reader(JobLogs().directory_of(id));
  StandardSink sink;
  const auto copy = [&](const auto&...) { reader.copy_to(sink); };
  copy();
  if (!follow) return subject.run;
  wire::RunSummary ended = await_end(subject, copy).run;
  copy();
  return ended;
}

// Of any other job, the root has kept the output so far.
wire::RunSummary follow_live(const Subject& subject) {
  StandardSink sink;
  bool is_mid_line = false;
  const auto say_of = [&](std::uint32_t index, const std::string& message) {
    if (std::exchange(is_mid_line, false)) write_error("\n");
    say(index == wire::kNoIndex ? message : fmt::format("index {}: {}", index, message));
  };
  const wire::RunEnded ended = await_end(subject, [&](const std::optional<wire::Frame>& frame) {
    if (!frame) return;
    if (frame->is<wire::Output>()) {
      const auto output = frame->as<wire::Output>();
      const Piece piece{output.data, output.stream};
      sink.write({&piece, 1});
      if (output.stream == wire::Stream::err) is_mid_line = !output.data.view().ends_with('\n');
      subject.tree->control->send(
          wire::OutputTaken{output.job, output.host, output.data.size(), output.run});
    } else if (frame->is<wire::Notice>()) {
      say_of(frame->as<wire::Notice>().index, frame->as<wire::Notice>().message);
    } else if (frame->is<wire::JobFailed>()) {
      say_of(frame->as<wire::JobFailed>().index, frame->as<wire::JobFailed>().cause.text());
    } else if (frame->is<wire::RunStopped>()) {
      say_of(wire::kNoIndex, frame->as<wire::RunStopped>().cause.text());
    }
  });
  if (!ended.unfinished.empty()) say_of(wire::kNoIndex, describe_unfinished(ended));
  return ended.run;
}

// A failure of convene's own may be the very reason why the log does not tell of it.
void tell_of_own_failure(const wire::RunSummary& run) {
  if (run.has_ended() && run.job.cause.kind == wire::CauseKind::failure)
    say(fmt::format("{}: {}", title_of(run), fate_of(run.job)));
}

int logs(const Arguments& arguments) {
  const Subject subject = require_subject_or_only_log(arguments.operand(0));
  if (!subject.run.detached) {
    fail("that job has no log: only jobs started with --detach have one{}",
         subject.live ? "\n`convene attach` shows its output" : "");
  }
  tell_of_own_failure(show_log(subject, arguments.has("--follow")));
  return 0;
}

int attach(const Arguments& arguments) try {
  const Subject subject = require_subject_or_only_log(arguments.operand(0));
  if (!subject.run.detached) {
    if (subject.live) return follow_live(subject).job.cause.status;
    say(subject.headline() + "\nits output went only to its launcher");
    return subject.run.job.cause.status;
  }
  const wire::RunSummary ended = show_log(subject, true);
  tell_of_own_failure(ended);
  JobLogs().mark(ended.job.id, JobLogs::Mark::told);
  return ended.job.cause.status;
} catch (const ReaderGone&) {
  return 128 + SIGPIPE;
}

constexpr Option kLogsOptions[] = {{"-f, --follow", "", "Go on until the job ends"}};
constexpr OptionGroup kLogsGroups[] = {{"Options", kLogsOptions}};

}  // namespace

extern constinit const Command kLogsCommand{
    .name = "logs",
    .operands = "[JOB]",
    .summary = "Show the output of a detached job",
    .groups = kLogsGroups,
    .examples = "convene run --detach --name sim -n 4 ./app\nconvene logs -f sim",
    .main = logs,
    .max_operands = 1,
};

extern constinit const Command kAttachCommand{
    .name = "attach",
    .operands = "[JOB]",
    .summary = "Follow a job from its start, and end with its status",
    .examples = "convene run --detach --name sim -n 4 ./app\nconvene attach sim",
    .main = attach,
    .max_operands = 1,
};

}  // namespace convene
