// convene logs: the output of a detached job.
#include "client/cli/jobs/job_log.h"
#include "client/cli/jobs/log_segments.h"
#include "client/cli/jobs/lookup.h"
#include "client/cli/options/arguments.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr int kFollowPause = 100;

constexpr Option kLogsOptions[] = {{"-f, --follow", "", "Go on until the job ends"}};
constexpr OptionGroup kLogsGroups[] = {{"Options", kLogsOptions}};

int logs(const Arguments& arguments) {
  const std::string wanted = arguments.operand(0);
  const auto job = find_logged_job(wanted);
  if (!job && identify(wanted).is_found()) {
    fail("that job has no log: only the latest jobs started with --detach have one");
  }
  if (!job) throw Error(describe_absence(wanted));
  SegmentReader reader(log_directory_of(job->id));
  StandardSink sink;
  for (;; poll(nullptr, 0, kFollowPause)) {
    const bool more_may_come = arguments.has("--follow") && job->is_running();
    reader.copy_to(sink);
    if (!more_may_come) return 0;
  }
}

}  // namespace

extern constinit const Command kLogsCommand{
    .name = "logs",
    .operands = "[JOB]",
    .summary = "Show the output of a detached job",
    .groups = kLogsGroups,
    .examples = "convene run --pool default --detach --name sim -n 4 ./app\nconvene logs -f sim",
    .main = logs,
    .max_operands = 1,
};

}  // namespace convene
