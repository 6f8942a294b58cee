// convene wait: wait for jobs, and end with their status.
#include <algorithm>
#include <set>

#include "client/cli/jobs/history.h"
#include "client/cli/jobs/job_log.h"
#include "client/cli/jobs/job_view.h"
#include "client/cli/jobs/lookup.h"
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
  void add(const std::string& id, const wire::Cause& outcome) {
    ++jobs_;
    if (outcome.status == 0) return;
    if (failed_++ == 0) status_ = outcome.status;
    if (failed_ <= kFailuresTold) {
      std::string message = fmt::format("job {} failed: ", printable(id));
      for (const std::string_view line : split(outcome.message, '\n')) {
        message += printable(line) + '\n';
      }
      say(message);
    }
  }
  void add(const LoggedJob& job) {
    std::optional<wire::Cause> outcome = await_outcome(job);
    if (!outcome) return;
    // After a failure of its own, the launcher may not have got that far.
    if (job.is_array && outcome->kind != wire::CauseKind::failure)
      outcome->message +=
          fmt::format("\n`convene logs {}` ends with the indices to run again", job.id);
    add(job.id, *outcome);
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

// Waits for a run, or with 0 for all that the tree now has. False if there is none.
bool watch(Control& control, JobNumber run, Tally& tally) {
  const auto state = control.call<wire::TreeState>(wire::Watch{run}, kForever);
  std::set<JobNumber> awaited;
  for (const wire::JobSummary& job : state->jobs) {
    if (run == 0 || job.run == run) awaited.insert(job.run);
  }
  if (awaited.empty()) return false;
  while (!awaited.empty()) {
    const auto frame = control.receive(kForever);
    if (!frame->is<wire::RunEnded>()) continue;
    const wire::JobSummary job = frame->as<wire::RunEnded>().job;
    if (awaited.erase(job.run) > 0) tally.add(job.id, job.cause);
  }
  return true;
}

// False if it has ended already.
bool watch(const FoundBatch& batch, Tally& tally) {
  Control& control = *batch.tree.control;
  const auto state = control.call<wire::TreeState>(wire::Watch{.batch = batch.number}, kForever);
  if (std::ranges::count(state->batches, batch.number) == 0) return false;
  auto frame = control.receive(kForever);
  while (!frame->is<wire::BatchEnded>()) frame = control.receive(kForever);
  tally.add(wire::job_id(state->id, batch.number), frame->as<wire::BatchEnded>().outcome);
  return true;
}

void wait_for_one(const std::string& id_or_name, const std::string& pool, Tally& tally) {
  Subject subject = identify(id_or_name, pool);
  if (!subject.is_found())
    subject.log = find_logged_job(id_or_name, pool);  // the only one, though it has ended
  if (subject.log) return tally.add(*subject.log);
  if (subject.batch) {
    if (watch(*subject.batch, tally)) return;
    subject.past = find_in_history(display_name(subject.live->job), pool);
  } else if (const auto& live = subject.live) {
    if (watch(*live->tree.control, live->job.run, tally)) return;
    subject.past = find_in_history(live->job.id);
  }
  if (!subject.past) throw Error(describe_absence(id_or_name, pool));
  tally.add(subject.past->job.id, subject.past->job.cause);
}

void wait_for_all(const std::string& name, Tally& tally) {
  std::vector<LoggedJob> jobs = list_logged_jobs();
  std::erase_if(jobs, [&](const LoggedJob& job) { return job.pool != name; });
  // A pool that has gone still has its jobs to answer for.
  const std::string tree = jobs.empty() || find_pool(name) ? require_pool(name).state.id
                                                           : std::string(jobs.back().tree());
  std::erase_if(jobs,
                [&](const LoggedJob& job) { return job.tree() != tree || job.is_reported(); });
  for (const LoggedJob& job : jobs) tally.add(job);
  if (const auto pool = find_pool(name)) watch(*pool->control, 0, tally);
  for (const LoggedJob& job : jobs) job.mark_reported();
}

int wait(const Arguments& arguments) {
  Tally tally;
  const std::string pool = arguments.text("--pool");
  if (arguments.has("--all")) {
    if (!arguments.operands().empty()) fail("give either jobs or --all");
    wait_for_all(pool.empty() ? pool_of_environment() : pool, tally);
  } else if (arguments.operands().empty()) {
    wait_for_one("", pool, tally);
  }
  for (const std::string& job : arguments.operands()) wait_for_one(job, pool, tally);
  return tally.finish();
}

}  // namespace

extern constinit const Command kWaitCommand{
    .name = "wait",
    .operands = "[JOB...]",
    .summary = "Wait for detached jobs, and fail if any did",
    .groups = kWaitGroups,
    .examples =
        "job=$(convene run --pool default --detach -n 4 ./app)\n"
        "convene wait \"$job\"\n"
        "convene wait --all",
    .main = wait,
    .max_operands = kAnyNumber,
};

}  // namespace convene
