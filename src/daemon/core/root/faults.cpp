// Which events are faults, which of them is the cause, and when to stop waiting.
#include <fmt/core.h>

#include <csignal>

#include "common/base/seconds.h"
#include "daemon/core/causes.h"
#include "daemon/core/root/attempts.h"

namespace convene::core {
namespace {

// Exits are announced in batches, and not at all if the whole job ends within this time.
constexpr Millis kAnnounceDelay = 50;
// Time for every host to add its waiting ranks to the message.
constexpr Millis kStrandedDelay = 200;
// Python with PyTorch loaded can take this long from an exception to its exit.
constexpr Millis kTimeToFail = 5000;

RankSet living_ranks(const wire::JobSummary& job) {
  return RankSet::span(0, job.size).minus(job.exited);
}

}  // namespace

void Attempts::on_exits(Job& job, const wire::Progress& progress) {
  const JobNumber number = job.spec.number;
  Attempt& attempt = attempts_.at(job.spec.main);
  wire::RankExits news{number, job.spec.run};
  std::optional<wire::Cause> failure;
  RankSet died = progress.unfinalized;
  for (const wire::RankExit& exit : progress.exits) {
    const bool failed = exit.status() != 0 && !exit.ended_by_convene;
    job.summary.exited.add(exit.rank);
    job.unannounced.ranks.add(exit.rank);
    if (exit.status() == 0) job.pids[exit.rank] = exit.pid;
    if (exit.status() != 0 || job.spec.report_ranks) news.exits.push_back(exit);
    // One that finalizes, or never joins, and then exits with an error has survived and failed.
    const bool is_death =
        exit.signal != 0 || (exit.code != 0 && job.summary.joined.contains(exit.rank) &&
                             progress.unfinalized.contains(exit.rank));
    if (!is_death && !exit.ended_by_convene) attempt.has_survivor = true;
    if (exit.status() != 0) died.add(exit.rank);
    if (failed) job.summary.dead.add(exit.rank);
    if (attempt.ulfm && is_death && !exit.ended_by_convene) {
      tolerate(attempt, number, causes::rank_failed(context_, job.spec, exit));
    } else if (failed && exit.is_bystander) {
      if (!attempt.bystander.is_failure())
        attempt.bystander = causes::rank_failed(context_, job.spec, exit);
    } else if (failed && !failure) {
      failure = causes::rank_failed(context_, job.spec, exit);
    }
  }
  job.unfinalized.add(progress.unfinalized);
  job.unannounced.dead.add(died);
  tell_of_deaths(number, attempt.ulfm ? died : died.intersection(job.summary.joined));
  if (!news.exits.empty()) viewers_.tell_reader(job.spec.run, news);
  if (job.summary.state == wire::JobState::ending) return;

  if (!progress.exits.empty())
    alarms_.set({number, Alarm::announce_gone}, context_.now + kAnnounceDelay);
  // A rank that closes its connections as it fails can be overtaken by those that then lose it.
  if (attempt.bystander.is_failure() && !failure) {
    const bool has_one_left_early = !job.pids.empty();  // which explains it already
    if (!has_one_left_early && !living_ranks(job.summary).empty())
      return alarms_.set({number, Alarm::judge_bystander}, context_.now + kTimeToFail);
    failure = attempt.bystander;
  }
  if (!job.unfinalized.empty() && !job.in_library.empty() && !attempt.ulfm) {
    alarms_.set({number, Alarm::judge_leaver}, context_.now + kTimeToLeaveLibrary);
  }
  if (failure) fail_attempt(job.spec.main, std::move(*failure));
}

// Of any job, since one that goes on may be connected to it.
void Attempts::tell_of_deaths(JobNumber job, const RankSet& ranks) {
  if (ulfm_attempts_ > 0 && !ranks.empty()) context_.send(kRootHost, wire::Died{job, ranks});
}

void Attempts::tolerate(Attempt& attempt, JobNumber job, wire::Cause death) {
  notify(job, death.text());
  if (!attempt.first_death.is_failure()) attempt.first_death = std::move(death);
}

void Attempts::on_trouble(wire::Cause cause) {
  Job* job = find_job(cause.job);
  if (job == nullptr || job->summary.state == wire::JobState::ending) return;
  const JobNumber main = job->spec.main;
  Attempt& attempt = attempts_.at(main);
  if (cause.kind == wire::CauseKind::host_lost && attempt.keep_going) {
    // Its ranks are written off when the host has gone.
    attempt.ulfm ? notify(main, cause.text()) : fail_attempt(main, std::move(cause));
  } else if (cause.kind != wire::CauseKind::cannot_start) {
    end(main, std::move(cause), SIGTERM, false);
  } else if (job->spawner) {
    // The parent may do without: it gets an error, and the attempt has not failed.
    job->spawner->tell(context_, {Status::spawn_failed, cause.detail});
    job->spawner.reset();
    notify(main, "a spawn failed: " + cause.detail);
    end_job(cause.job, SIGKILL);
  } else if (attempt.result.may_move && cause.rank == 0) {
    attempt.result.is_untold = record(main, std::move(cause), false);
    end_jobs(main, SIGTERM);
  } else {
    fail_attempt(main, std::move(cause));
  }
}

void Attempts::on_stranded(const wire::Stranded& stranded) {
  const Job* job = find_job(stranded.job);
  if (job == nullptr) return;
  Attempt& attempt = attempts_.at(job->spec.main);
  if (attempt.has_failed() || attempt.ulfm) return;
  if (!attempt.stranded) attempt.stranded = stranded;
  if (attempt.stranded->job == stranded.job) attempt.stranded->waiting.add(stranded.waiting);
  alarms_.set({stranded.job, Alarm::judge_stranded}, context_.now + kStrandedDelay);
}

void Attempts::on_hosts_lost(const HostSet& hosts, const wire::Cause& loss, bool were_up) {
  std::vector<JobNumber> numbers;
  for (const auto& [number, job] : jobs_) numbers.push_back(number);
  for (const JobNumber number : numbers) {
    Job* job = find_job(number);
    if (job == nullptr) continue;
    if (!hosts.intersects(job->launched ? job->not_done : job->spec.placement.hosts())) continue;
    RankSet ranks;
    for (const auto& [first, end] : hosts.ranges())
      ranks.add(job->spec.placement.ranks_on(first, end));
    ranks = ranks.minus(job->summary.exited);
    job->summary.exited.add(ranks);
    job->summary.dead.add(ranks);
    job->in_library = job->in_library.minus(ranks);
    for (HostSet* step : {&job->not_started, &job->not_ending, &job->not_done})
      *step = step->minus(hosts);

    const JobNumber main = job->spec.main;
    wire::Cause cause = loss;
    if (were_up) cause.ranks = ranks;
    Attempt& attempt = attempts_.at(main);
    const HostSet own = hosts.intersection(job->spec.placement.hosts());
    attempt.result.lost.add(own.minus(members_.untried()));
    // The reader would otherwise hold back the other hosts' input until these had taken theirs.
    for (const HostIndex host : job->spec.input != wire::InputMode::none ? own : HostSet())
      viewers_.tell_reader(job->spec.run, wire::InputTaken{number, host, 0, true});
    if (job->launched) tell_of_deaths(number, ranks);
    if (attempt.ulfm && were_up && job->launched) {
      tolerate(attempt, number, std::move(cause));
    } else {
      if (attempt.has_failed() && were_up) notify(main, cause.text());
      record(main, std::move(cause));
      if (!attempt.keep_going || !job->launched) end_jobs(main, SIGTERM);
    }
    advance(number);
  }
}

void Attempts::on_deadline() {
  names_.on_deadline();
  while (const auto due = alarms_.take_due(context_.now)) {
    if (Job* job = find_job(due->first)) on_alarm(due->second, *job);
  }
}

void Attempts::on_alarm(Alarm alarm, Job& job) {
  const JobNumber main = job.spec.main;
  const bool ending = job.summary.state == wire::JobState::ending;
  switch (alarm) {
    case Alarm::announce_gone:
      job.unannounced.job = job.spec.number;
      return context_.send(kRootHost, std::exchange(job.unannounced, {}));
    case Alarm::judge_stranded:
      record_stranded(main);
      if (!attempts_.at(main).keep_going) end_jobs(main, SIGTERM);
      return;
    case Alarm::judge_leaver:
      if (ending || job.in_library.empty() || attempts_.at(main).has_failed()) return;
      return fail_attempt(
          main, leaver(job, job.unfinalized.front(), job.in_library, "in their MPI library"));
    case Alarm::judge_bystander:
      if (!ending) fail_attempt(main, attempts_.at(main).bystander);
      return;
    case Alarm::notice_unjoined:
      job.join_noticed = true;
      if (!ending) notice_unjoined(job);
      return;
    case Alarm::notice_lingering:
      if (const RankSet ranks = living_ranks(job.summary); !ranks.empty()) {
        viewers_.tell_reader(job.spec.run,
                             wire::Lingering{job.spec.run, job.spec.number, ranks, job.spec.grace});
      }
      return;
    case Alarm::no_answer:
      members_.mark_silent(job.not_ending);
      return give_up_on(
          job, job.not_ending,
          job.not_ending.size() == 1
              ? "did not answer; it ends its own ranks when it finds itself cut off"
              : "did not answer; each ends its own ranks when it finds itself cut off");
    case Alarm::no_exit: {
      const HostSet hosts =
          job.spec.placement.hosts_of(living_ranks(job.summary)).intersection(job.not_done);
      return give_up_on(
          job, hosts,
          hosts.size() == 1 ? "has ranks that outlive SIGKILL" : "have ranks that outlive SIGKILL");
    }
  }
}

void Attempts::notice_unjoined(Job& job) {
  const RankSet living = living_ranks(job.summary);
  const RankSet missing = living.minus(job.summary.joined);
  if (missing.empty() || missing == living) return;
  notify(job.spec.number,
         fmt::format("{} on {} {} not joined the job after {}, and the others wait\n"
                     "the job goes on; `convene why {}` says more",
                     missing.describe(), members_.names_of(job.spec.placement.hosts_of(missing)),
                     missing.size() == 1 ? "has" : "have", seconds_of(job.spec.join_notice),
                     job.summary.id));
}

void Attempts::give_up_on(Job& job, const HostSet& hosts, std::string_view why) {
  if (hosts.empty()) return;
  notify(job.spec.number, fmt::format("{} {}", members_.names_of(hosts), why));
  silent_hosts_.add(hosts);
  job.not_done = job.not_done.minus(hosts);
  advance(job.spec.number);
}

void Attempts::fail_attempt(JobNumber main, wire::Cause cause) {
  record(main, std::move(cause));
  if (!attempts_.at(main).keep_going) end_jobs(main, SIGTERM);
}

// The first cause stands. Gives whether this is it.
bool Attempts::record(JobNumber main, wire::Cause cause, bool tell) {
  record_stranded(main);
  Attempt& attempt = attempts_.at(main);
  if (attempt.has_failed() || !cause.is_failure()) return false;
  wire::JobSummary& job = attempt.result.job;
  job.cause = std::move(cause);
  attempt.result.failed_at = context_.now;
  if (tell) viewers_.tell_all(job.run, wire::JobFailed{job.run, main, job.index, job.cause});
  return true;
}

void Attempts::record_stranded(JobNumber main) {
  const auto stranded = std::exchange(attempts_.at(main).stranded, std::nullopt);
  if (!stranded) return;
  const Rank gone = stranded->gone_rank;
  const Job* home = find_job(stranded->gone_job);
  if (home == nullptr || !home->pids.contains(gone)) {
    record(main, {.kind = wire::CauseKind::rank_left,
                  .status = wire::kOwnFailureStatus,
                  .detail = stranded->where,
                  .job = stranded->gone_job,
                  .rank = gone,
                  .other_job = wire::job_id(context_.tree_id, stranded->gone_job),
                  .ranks = stranded->waiting});
    return;
  }
  // A rank that finished properly is missed only because its keys went with its host.
  const wire::Cause loss = members_.loss_of(HostSet::only(home->spec.placement.host_of(gone)));
  record(main, loss.is_failure() && !home->unfinalized.contains(gone)
                   ? loss
                   : leaver(*home, gone, stranded->waiting, stranded->where));
}

wire::Cause Attempts::leaver(const Job& job, Rank rank, const RankSet& waiting,
                             std::string where) const {
  using wire::Departure;
  const Departure departure = !job.summary.joined.contains(rank) ? Departure::before_joining
                              : job.unfinalized.contains(rank)   ? Departure::without_finalizing
                                                                 : Departure::finalized;
  const auto pid = job.pids.find(rank);
  return causes::rank_left(context_, job.spec, rank, pid != job.pids.end() ? pid->second : 0,
                           departure, waiting, std::move(where));
}

}  // namespace convene::core
