#include "client/cli/jobs/lookup.h"

#include <algorithm>

#include "client/cli/jobs/job_log.h"
#include "client/cli/jobs/job_view.h"
#include "client/display/console.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::size_t kJobsListed = 8;

// A run, or one job of it, in a tree's answer.
struct Match {
  const FoundTree* tree;
  const wire::RunSummary* run;
  const wire::JobSummary* job = nullptr;
};

Subject subject_of(const Match& match) {
  const wire::TreeState& state = match.tree->state;
  if (match.job != nullptr) {
    return {.run = {*match.job, match.run->detached},
            .pool = state.pool,
            .tree = *match.tree,
            .live = *match.job};
  }
  const wire::RunSummary& run = *match.run;
  Subject subject{run, state.pool,
                  wire::job_id(state.id, run.shown != 0 ? run.shown : run.job.number), *match.tree};
  if (run.has_ended()) return subject;
  const auto shown = std::ranges::find(state.jobs, run.shown, &wire::JobSummary::number);
  subject.live = shown != state.jobs.end() ? *shown : run.job;
  if (shown == state.jobs.end() && run.is_array() && run.job.state == wire::JobState::running) {
    subject.live->state = wire::JobState::queued;  // its next job is
  }
  return subject;
}

std::vector<Match> matches_in(const Survey& survey, std::string_view wanted, std::string_view pool,
                              bool ended) {
  std::vector<Match> matches;
  for (const FoundTree& tree : survey.trees) {
    if (!pool.empty() && tree.state.pool != pool) continue;
    for (const wire::RunSummary& run : tree.state.runs) {
      if (run.has_ended() != ended) continue;
      if (run.job.id == wanted) return {{&tree, &run}};
      if (run.answers_to(wanted)) {
        matches.push_back({&tree, &run});
        continue;
      }
      for (const wire::JobSummary& job : tree.state.jobs) {
        if (job.run == run.job.number && (job.id == wanted || job.name == wanted))
          matches.push_back({&tree, &run, &job});
      }
    }
  }
  return matches;
}

[[noreturn]] void refuse_to_choose(const std::vector<Match>& matches, std::string_view wanted) {
  std::vector<std::string> titles;
  for (const Match& match : std::span(matches).first(std::min(matches.size(), kJobsListed))) {
    titles.push_back(match.job != nullptr ? title_of(*match.job) : title_of(*match.run));
  }
  if (matches.size() > kJobsListed) titles.emplace_back("and more: see `convene ps`");
  const std::string list = join(titles, "\n");
  if (wanted.empty())
    fail("there are {} jobs; give the id or name of one:\n{}", matches.size(), list);
  fail("{} jobs are named '{}'; give the id of one:\n{}", matches.size(), printable(wanted), list);
}

// The history has the ranks, the command and the size, which a log has not.
Subject with_shown_job(Subject subject) {
  if (!subject.run.has_ended() || subject.past) return subject;
  const std::optional<PastJob> line = find_in_history(subject.run.job.id);
  if (!line) return subject;
  subject.run.job.command = line->run.job.command;
  subject.run.job.size = line->run.job.size;
  subject.past = subject.shown_id == line->run.job.id ? line : find_in_history(subject.shown_id);
  if (subject.past) return subject;
  subject.past = line;  // only the first few failures of an array have lines of their own
  subject.past->run.job = {.id = subject.shown_id,
                           .name = line->run.job.name,
                           .state = wire::JobState::ended,
                           .size = line->run.job.size,
                           .cause = line->run.job.cause};
  return subject;
}

Subject subject_of(const LoggedJob& log) {
  Subject subject{log.run, log.pool, log.shown_id.empty() ? log.run.job.id : log.shown_id};
  if (!log.run.has_ended()) subject.run.job.cause = cause_of_unfinished_log();
  subject.run.job.state = wire::JobState::ended;
  return subject;
}

Subject subject_of(const PastJob& past) {
  if (past.run.is_array()) return {past.run, past.pool, past.shown_id};
  return {.run = past.run, .pool = past.pool, .shown_id = past.shown_id, .past = past};
}

// Where the root still has a run, it knows better than the disk.
std::optional<Subject> latest_finished(const Survey& survey, const std::string& wanted,
                                       std::string_view pool) {
  std::optional<Subject> latest;
  const auto is_later = [&](const wire::RunSummary& run) {
    return !latest || (run.job.id != latest->run.job.id &&
                       run.job.submitted_at >= latest->run.job.submitted_at);
  };
  for (const Match& match : matches_in(survey, wanted, pool, true)) {
    if (is_later(*match.run)) latest = subject_of(match);
  }
  const JobLogs logs;
  std::optional<LoggedJob> log = logs.read(wanted);
  for (LoggedJob& each : log ? std::vector<LoggedJob>() : logs.list()) {
    if (each.run.answers_to(wanted) && (pool.empty() || each.pool == pool)) log = std::move(each);
  }
  if (log && is_later(log->run)) latest = subject_of(*log);
  // Some histories list the jobs of a detached run one by one, each submitted before its end.
  const std::optional<PastJob> past = find_in_history(wanted, pool);
  const bool is_of_log =
      past && log && past->shown_id.empty() && past->run.job.submitted_at <= log->run.job.ended_at;
  if (past && !is_of_log && is_later(past->run)) latest = subject_of(*past);
  return latest;
}

// A tree that has not answered may have the job that is meant, so no older one must pass for it.
void check_silent_trees(const Survey& survey, const std::optional<Subject>& finished) {
  for (const SilentTree& tree : survey.silent) {
    const std::string_view home = finished ? tree_of(finished->run.job.id) : "";
    const bool is_by_id = finished && tree_of(survey.question.wanted) == home;
    if (is_by_id && finished->run.job.ended_at != 0) return;
    if (!is_by_id || home == tree.entry.id) throw Error(tree.problem);
    say(tree.problem);
  }
}

std::string describe_absence(std::string_view wanted, std::string_view pool) {
  const std::string where = pool.empty() ? "" : " in pool " + printable(pool);
  if (wanted.empty())
    return fmt::format("no job is running{}\n`convene ps -a` lists finished ones", where);
  const bool may_be_of_array = wire::job_number(tree_of(wanted), wanted) > 1;
  return fmt::format("there is no job '{}'{}\n{}`convene ps` lists the jobs", printable(wanted),
                     where,
                     may_be_of_array ? "of an array's finished jobs only the first ten failures "
                                       "keep their ids: ask for the array\n"
                                     : "");
}

}  // namespace

wire::Cause cause_of_unfinished_log() {
  return wire::own_failure("its daemons ended before its outcome was stored");
}

std::optional<Subject> identify(const std::string& wanted, std::string_view pool) {
  Survey survey({true, wanted});
  if (matches_in(survey, wanted, pool, false).empty()) {
    const JobLogs logs;
    const std::optional<LoggedJob> log = logs.read(wanted);
    if (log && log->run.has_ended()) return subject_of(*log);
    survey.add_registered([&](const TreeEntry& entry) {
      if (entry.id == tree_of(wanted)) return true;
      if (log || !is_fresh(entry) || (!pool.empty() && entry.pool != pool)) return false;
      return wanted.empty() || !entry.pool.empty() || entry.name == wanted ||
             entry.slurm_job == wanted;
    });
  }
  const std::vector<Match> matches = matches_in(survey, wanted, pool, false);
  if (matches.size() > 1) refuse_to_choose(matches, wanted);
  if (!matches.empty()) return subject_of(matches.front());
  std::optional<Subject> finished =
      wanted.empty() ? std::nullopt : latest_finished(survey, wanted, pool);
  check_silent_trees(survey, finished);
  return finished;
}

Subject require_subject(const std::string& wanted, std::string_view pool) {
  if (auto subject = identify(wanted, pool)) return with_shown_job(std::move(*subject));
  throw Error(describe_absence(wanted, pool));
}

Subject require_subject_or_only_log(const std::string& wanted, std::string_view pool) {
  if (auto subject = identify(wanted, pool)) return std::move(*subject);
  std::vector<LoggedJob> logs = wanted.empty() ? JobLogs().list() : std::vector<LoggedJob>();
  std::erase_if(logs, [&](const LoggedJob& log) { return !pool.empty() && log.pool != pool; });
  if (logs.size() > 1)
    fail("there are {} such jobs; give the id of one\n`convene ps -a` lists them", logs.size());
  if (logs.empty()) throw Error(describe_absence(wanted, pool));
  return require_subject(logs.front().run.job.id);
}

int with_subject(const std::string& wanted, const std::function<int(const Subject&)>& work) {
  const Subject subject = require_subject(wanted);
  try {
    return work(subject);
  } catch (const DaemonLost&) {
    const std::optional<Subject> again =
        identify(wire::job_id(tree_of(subject.run.job.id), subject.run.job.run));
    if (!again) throw;
    return work(with_shown_job(*again));
  }
}

}  // namespace convene
