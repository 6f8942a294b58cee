#include "client/cli/jobs/lookup.h"

#include <algorithm>
#include <set>

#include "client/cli/jobs/job_view.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kJobsListed = 8;

// When it is found by name, that is.
bool stands_for_batch(const wire::JobSummary& job) {
  return job.batch != 0 && job.number == job.run;
}

Subject subject_of(FoundJob found, std::string_view wanted) {
  Subject subject;
  if (stands_for_batch(found.job) && found.job.id != wanted)
    subject.batch = {found.tree, found.job.batch};
  subject.live = std::move(found);
  return subject;
}

std::vector<FoundJob> jobs_matching(const Survey& survey, std::string_view wanted) {
  std::vector<FoundJob> matches;
  for (const FoundTree& tree : survey.trees) {
    std::set<JobNumber> matched, batches;
    for (const wire::JobSummary& job : tree.state.jobs) {
      if (job.id == wanted) return {{tree, job}};
      if (!wanted.empty() && display_name(job) != wanted) continue;
      if (matched.contains(job.run)) continue;  // the job that spawned it stands for both
      matched.insert(job.number);
      if (stands_for_batch(job) && !batches.insert(job.batch).second) continue;
      // Only a sole match needs its tree, which may list thousands of jobs.
      matches.push_back({matches.empty() ? tree : FoundTree{}, job});
    }
  }
  return matches;
}

[[noreturn]] void refuse_to_choose(const std::vector<LoggedJob>& launchers,
                                   const std::vector<FoundJob>& matches, std::string_view wanted) {
  std::vector<std::string> titles;
  for (const LoggedJob& log : launchers) titles.push_back(title_of(log));
  for (const FoundJob& match : matches) titles.push_back(title_of(match.job));
  const std::size_t count = titles.size();
  if (count > kJobsListed) {
    titles.resize(kJobsListed);
    titles.emplace_back("and more: see `convene ps`");
  }
  const std::string list = join(titles, "\n");
  if (wanted.empty()) fail("there are {} jobs; give the id or name of one:\n{}", count, list);
  fail("{} jobs are named '{}'; give the id of one:\n{}", count, printable(wanted), list);
}

// Those whose launchers still run, and that have one of the matches, if there are any.
std::vector<LoggedJob> launchers_of(const std::vector<FoundJob>& matches,
                                    std::vector<LoggedJob> logs) {
  std::erase_if(logs, [&](const LoggedJob& log) {
    const auto is_its_own = [&](const FoundJob& match) { return log.includes(match.job); };
    const bool is_elsewhere = !matches.empty() && std::ranges::none_of(matches, is_its_own);
    return log.outcome || is_elsewhere || !log.is_running();
  });
  return logs;
}

Subject latest_finished(const std::string& wanted, std::string_view pool,
                        const std::vector<LoggedJob>& logs) {
  std::optional<PastJob> past = find_in_history(wanted, pool);
  if (logs.empty()) return {.past = std::move(past)};
  // A launcher's jobs are in the history too, from before its own end.
  const LoggedJob& log = logs.back();
  if (past && past->job.submitted_at > std::max(log.ended_at, log.submitted_at))
    return {.past = std::move(past)};
  return {.log = log};
}

// Finds the job that the log's standing names, and its batch.
void add_shown_job(Subject& subject) {
  LoggedJob& log = *subject.log;
  if (!log.outcome && !log.is_running()) log.outcome = await_outcome(log);
  if (!log.outcome) {
    const Survey survey = survey_trees();
    const auto has_its_id = [&](const FoundTree& tree) { return tree.state.id == log.tree(); };
    const auto tree = std::ranges::find_if(survey.trees, has_its_id);
    if (tree == survey.trees.end()) {
      if (std::ranges::count(survey.silent, log.tree()) > 0)
        throw Error(describe_silence(log.tree()));
      fail("job {} runs in pool {}, which has no daemon on {}", printable(log.id),
           printable(log.pool), host_name());
    }
    if (std::ranges::count(tree->state.batches, log.first_job()) > 0)
      subject.batch = {*tree, log.first_job()};
    for (const wire::JobSummary& job : tree->state.jobs) {
      if (job.id == log.standing.job_id) subject.live = {*tree, job};
    }
  }
  if (!subject.live) subject.past = find_in_history(log.standing.job_id);
}

}  // namespace

Subject identify(const std::string& id_or_name, std::string_view pool) {
  if (auto log = read_logged_job(id_or_name)) return {.log = std::move(log)};
  Survey survey = survey_trees();
  std::erase_if(survey.trees,
                [&](const FoundTree& tree) { return !pool.empty() && tree.state.pool != pool; });
  std::vector<FoundJob> matches = jobs_matching(survey, id_or_name);
  const std::vector<LoggedJob> logs = logged_jobs_named(id_or_name, pool);
  const std::vector<LoggedJob> launchers = launchers_of(matches, logs);
  // A launcher counts once, however many jobs it has.
  for (const LoggedJob& log : launchers) {
    std::erase_if(matches, [&](const FoundJob& match) { return log.includes(match.job); });
  }
  if (launchers.size() + matches.size() > 1) refuse_to_choose(launchers, matches, id_or_name);
  if (!launchers.empty()) return {.log = launchers.front()};
  if (!matches.empty()) return subject_of(std::move(matches.front()), id_or_name);
  if (!survey.silent.empty()) throw Error(describe_silence(survey.silent.front()));
  return id_or_name.empty() ? Subject() : latest_finished(id_or_name, pool, logs);
}

Subject require_subject(const std::string& id_or_name) {
  Subject subject = identify(id_or_name);
  if (!subject.is_found()) throw Error(describe_absence(id_or_name));
  if (subject.log) add_shown_job(subject);
  return subject;
}

FoundJob require_job(const std::string& id_or_name) {
  Subject subject = require_subject(id_or_name);
  if (!subject.live) subject.refuse_as_ended();
  return std::move(*subject.live);
}

std::string describe_absence(std::string_view id_or_name, std::string_view pool) {
  const std::string where = pool.empty() ? "on " + host_name() : "in pool " + printable(pool);
  if (id_or_name.empty()) {
    return fmt::format("no job is running {}\n`convene ps -a` lists finished ones", where);
  }
  return fmt::format("there is no job '{}' {}\n`convene ps` lists the jobs", printable(id_or_name),
                     where);
}

}  // namespace convene
