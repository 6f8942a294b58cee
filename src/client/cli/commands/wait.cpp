// convene wait: wait for jobs, and end with their status.
#include <algorithm>
#include <map>

#include "client/cli/jobs/job_log.h"
#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/lookup.h"
#include "client/cli/jobs/watching.h"
#include "client/cli/options/arguments.h"
#include "client/display/console.h"
#include "common/base/text.h"

namespace convene {
namespace {

constexpr std::size_t kFailuresTold = 10;

constexpr Option kWaitOptions[] = {
    {"--all", "", "Wait for all of the pool's jobs"},
    {"--pool", "NAME", "Only this pool's jobs (with --all: default)"},
};
constexpr OptionGroup kWaitGroups[] = {{"Options", kWaitOptions}};

class Tally {
 public:
  void add(const wire::RunEnded& ended) {
    const wire::JobSummary& job = ended.run.job;
    ++jobs_;
    if (job.cause.status == 0) return;
    if (failed_++ == 0) status_ = job.cause.status;
    if (failed_ > kFailuresTold) return;
    std::string message = fmt::format("job {} failed: ", printable(job.id));
    const std::string cause = job.cause.text();
    for (const std::string_view line : split(cause, '\n')) message += printable(line) + '\n';
    if (!ended.unfinished.empty()) {
      message += describe_unfinished(ended);
    } else if (ended.run.is_array() && ended.run.detached &&
               job.cause.kind != wire::CauseKind::failure) {
      message +=
          fmt::format("`convene logs {}` ends with the indices to run again", printable(job.id));
    }
    say(message);
  }

  int finish() const {
    if (failed_ > 0 && jobs_ > 1) say(fmt::format("{} of {} jobs failed", failed_, jobs_));
    return status_;
  }

 private:
  std::size_t jobs_ = 0;
  std::size_t failed_ = 0;
  int status_ = 0;
};

void wait_for_one(const std::string& wanted, const std::string& pool, Tally& tally) {
  const wire::RunEnded ended = await_end(require_subject_or_only_log(wanted, pool));
  tally.add(ended);
  const wire::JobSummary& job = ended.run.job;
  const JobLogs logs;
  if (ended.run.detached) logs.mark(job.id, JobLogs::Mark::told);
  if (wanted.empty() || tree_of(wanted) == tree_of(job.id)) return;
  // A Slurm job stands for all of its runs. A name stands for the latest, which must hide nothing.
  for (const PastJob& past : read_history()) {
    const wire::JobSummary& other = past.run.job;
    if (other.id == job.id || other.cause.status == 0 || past.shown_id.empty() ||
        !past.run.answers_to(wanted))
      continue;
    if (past.run.slurm_job == wanted) {
      tally.add({past.run});
    } else if (job.cause.status == 0 && logs.read(other.id) &&
               !logs.has_mark(other.id, JobLogs::Mark::told) &&
               !logs.has_mark(other.id, JobLogs::Mark::reported)) {
      say(fmt::format("an earlier job of that name has failed: see `convene wait {}`",
                      printable(other.id)));
    }
  }
}

using Outcomes = std::map<JobNumber, wire::RunEnded>;

// Waits for all that the pool has now, and for the detached runs that come meanwhile, since a job
// may submit its successor. Gives false if the pool has gone, and puts the runs that had not
// ended into `lost`.
bool await_runs(Control& control, Outcomes& outcomes, Outcomes& lost) {
  const char* own_job = getenv("CONVENE_JOB");  // which would wait for itself
  std::map<JobNumber, wire::RunSummary> awaited;
  try {
    wire::TreeState state = control.call<wire::TreeState>(wire::Watch{}, kForever).value();
    for (bool is_first = true;; is_first = false) {
      for (const wire::RunSummary& run : state.runs) {
        if (run.has_ended() && run.detached) outcomes[run.job.number] = {run};
        if (!run.has_ended() && (is_first || run.detached)) awaited[run.job.number] = run;
      }
      for (const wire::JobSummary& job : state.jobs) {
        if (own_job != nullptr && job.id == own_job) awaited.erase(job.run);
      }
      if (awaited.empty()) return true;
      while (!awaited.empty()) {
        const auto ended = control.receive(kForever)->as<wire::RunEnded>();
        if (awaited.erase(ended.run.job.number) > 0 || ended.run.detached)
          outcomes[ended.run.job.number] = ended;
      }
      state = control.call<wire::TreeState>(wire::DescribeTree{}, kForever).value();
    }
  } catch (const DaemonLost& error) {
    if (!control.has_hung_up()) throw;
    for (auto& [number, run] : awaited) {
      run.job.cause = wire::own_failure(error.what());
      lost[number] = {run};
    }
    return false;
  }
}

void wait_for_all(const std::string& name, Tally& tally) {
  std::optional<FoundTree> pool = find_pool(name, Reach::any_host);
  std::string tree = pool ? pool->state.id : "";
  Outcomes outcomes;
  Outcomes lost;
  // If only the way to the pool has broken, its jobs are not lost.
  while (pool && !await_runs(*pool->control, outcomes, lost)) {
    pool = find_pool(name, Reach::any_host);
    if (pool && pool->state.id != tree) pool.reset();
  }
  const JobLogs logs;
  std::vector<LoggedJob> logged = logs.list(tree);
  std::erase_if(logged, [&](const LoggedJob& log) { return log.pool != name; });
  // A pool that has gone still has its jobs to answer for.
  const bool was_found = !tree.empty();
  if (!was_found && !logged.empty()) tree = tree_of(logged.back().run.job.id);
  for (const SilentTree& silent : was_found ? std::vector<SilentTree>() : Survey({false}).silent) {
    if (silent.entry.id == tree) throw Error(silent.problem);
  }
  for (LoggedJob& log : logged) {
    wire::JobSummary& job = log.run.job;
    if (tree_of(job.id) != tree || logs.has_mark(job.id, JobLogs::Mark::reported) ||
        (pool && !log.run.has_ended()))
      continue;
    if (!log.run.has_ended()) job.cause = cause_of_unfinished_log();
    outcomes.try_emplace(job.number, wire::RunEnded{log.run});
  }
  outcomes.merge(lost);
  if (!was_found && outcomes.empty()) require_pool(name);
  for (const auto& [number, ended] : outcomes) {
    tally.add(ended);
    if (!ended.run.detached) continue;
    logs.mark(ended.run.job.id, JobLogs::Mark::reported);
    // A run that could not be stored has now been told of, so the root may forget it.
    if (pool && !logs.read(ended.run.job.id).value_or(LoggedJob()).run.has_ended())
      pool->control->send(wire::Stored{number});
  }
}

int wait(const Arguments& arguments) {
  Tally tally;
  const std::string pool = arguments.text("--pool");
  std::vector<std::string> jobs(arguments.operands().size());
  for (std::size_t i = 0; i < jobs.size(); ++i) jobs[i] = arguments.operand(i);
  if (arguments.has("--all")) {
    if (!jobs.empty()) fail("give either jobs or --all");
    wait_for_all(pool.empty() ? pool_of_environment() : pool, tally);
  } else if (jobs.empty()) {
    wait_for_one("", pool, tally);
  }
  for (const std::string& job : jobs) wait_for_one(job, pool, tally);
  return tally.finish();
}

}  // namespace

extern constinit const Command kWaitCommand{
    .name = "wait",
    .operands = "[JOB...]",
    .summary = "Wait for jobs, and fail if any did",
    .groups = kWaitGroups,
    .examples =
        "job=$(convene run --pool default --detach -n 4 ./app)\n"
        "convene wait \"$job\"\n"
        "convene wait --all",
    .main = wait,
    .max_operands = kAnyNumber,
};

}  // namespace convene
