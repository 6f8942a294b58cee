// Which events are faults, which of them is the cause, and when to stop waiting.
#include <fmt/core.h>

#include <csignal>

#include "daemon/core/causes.h"
#include "daemon/core/head.h"

namespace convene::core {
namespace {

// Exits are announced in batches, and not at all if the whole job ends within this time.
constexpr Millis kAnnounceDelay = 50;
// Time for every host to add its waiting ranks to the message.
constexpr Millis kStrandedDelay = 200;

}  // namespace

void Head::on_exits(Job& job, const wire::Progress& progress) {
  const JobNumber number = job.spec.number;
  wire::RankExits news{number, job.spec.run};
  std::optional<wire::Cause> failure;
  for (const wire::RankExit& exit : progress.exits) {
    const bool failed = exit.status() != 0 && !exit.ended_by_convene;
    job.summary.exited.add(exit.rank);
    job.unannounced.ranks.add(exit.rank);
    if (exit.status() == 0) job.pids[exit.rank] = exit.pid;
    if (exit.status() != 0 || job.spec.report_ranks) news.exits.push_back(exit);
    if (!failed) continue;
    job.summary.dead.add(exit.rank);
    job.unannounced.dead.add(exit.rank);
    if (!failure) failure = causes::rank_failed(context_, job.spec, exit);
  }
  job.unfinalized.add(progress.unfinalized);
  job.unannounced.dead.add(progress.unfinalized);
  if (!news.exits.empty()) tell_client(job.spec.run, news);
  if (job.summary.state == wire::JobState::ending) return;

  if (!progress.exits.empty()) {
    alarms_.set({number, Alarm::announce_gone}, context_.now + kAnnounceDelay);
  }
  if (!job.unfinalized.empty() && !job.in_library.empty()) {
    alarms_.set({number, Alarm::judge_leaver}, context_.now + kTimeToLeaveLibrary);
  }
  if (failure) fail_run(job.spec.run, std::move(*failure));
}

void Head::on_trouble(HostIndex host, wire::Cause cause) {
  cause.host = context_.name_of(host);
  if (cause.job == 0) {  // the root itself is stopping, so even jobs that have not started fail
    for (const auto& [number, run] : runs_) record(number, cause);
  }
  Job* job = find_job(cause.job);
  if (job == nullptr || job->summary.state == wire::JobState::ending) return;
  const JobNumber run = job->spec.run;
  if (cause.kind != wire::CauseKind::cannot_start) {
    // Slurm tells every rank of its step, and none must hear it twice.
    const bool were_told =
        cause.kind == wire::CauseKind::interrupted && context_.tree->launcher == "slurm";
    record(run, std::move(cause));
    end_run(run, were_told ? 0 : SIGTERM);
  } else if (job->spawner) {
    // The parent may do without: it gets an error, and the run has not failed.
    job->spawner->tell(context_, {Status::spawn_failed, cause.message});
    job->spawner.reset();
    tell_client(run, wire::Notice{run, "a spawn failed: " + cause.message});
    end_job(cause.job, SIGKILL);
  } else {
    fail_run(run, std::move(cause));
  }
}

void Head::on_stranded(const wire::Stranded& stranded) {
  const Job* job = find_job(stranded.job);
  if (job == nullptr) return;
  Run& run = runs_.at(job->spec.run);
  if (run.cause.is_failure()) return;
  if (!run.stranded) run.stranded = stranded;
  if (run.stranded->job == stranded.job) run.stranded->waiting.add(stranded.waiting);
  alarms_.set({stranded.job, Alarm::judge_stranded}, context_.now + kStrandedDelay);
}

void Head::on_hosts_lost(wire::HostsLost lost) {
  if (lost.hosts.minus(slots_.lost()).empty()) return;
  const bool were_up = !slots_.starting().contains(lost.hosts.front());
  slots_.mark_lost(lost.hosts, lost.message);
  losses_.emplace_back(lost.hosts, causes::host_lost(context_, lost, {}));

  std::vector<JobNumber> numbers;
  for (const auto& [number, job] : jobs_) numbers.push_back(number);
  for (const JobNumber number : numbers) {
    Job* job = find_job(number);
    if (job == nullptr) continue;
    const HostSet hosts = job->launched ? job->not_done : job->spec.placement.hosts();
    if (!hosts.intersects(lost.hosts)) continue;
    const RankSet ranks = job->spec.placement.ranks_on(lost.hosts.front(), lost.hosts.back() + 1)
                              .minus(job->summary.exited);
    job->summary.exited.add(ranks);
    job->summary.dead.add(ranks);
    job->in_library = job->in_library.minus(ranks);
    for (RankSet* step : {&job->not_started, &job->not_ending, &job->not_done}) {
      *step = step->minus(lost.hosts);
    }
    const JobNumber run = job->spec.run;
    const bool can_go_on = job->launched;
    wire::Cause cause = causes::host_lost(context_, lost, were_up ? ranks : RankSet());
    if (runs_.at(run).cause.is_failure() && were_up) {
      tell_client(run, wire::Notice{run, cause.message});
    }
    fail_run(run, std::move(cause));
    if (!can_go_on) end_run(run, SIGTERM);
    advance(number);
  }

  // After the orders to end, so that ranks are signalled before their calls fail.
  lost.from_root = true;
  context_.send(kRootHost, lost);
  std::set<ClientId> clients;
  for (const auto& [number, run] : runs_) clients.insert(run.client);
  for (const auto& [run, client] : watchers_) clients.insert(client);
  for (const auto& [number, batch] : batches_) clients.insert(batch.launcher);
  for (const ClientId client : clients) {
    if (lost.hosts.contains(wire::host_of_client(client))) on_client_gone(client);
  }
  on_hosts_changed();
}

void Head::on_alarm(Alarm alarm, Job& job) {
  const JobNumber run = job.spec.run;
  const bool ending = job.summary.state == wire::JobState::ending;
  switch (alarm) {
    case Alarm::announce_gone:
      job.unannounced.job = job.spec.number;
      return context_.send(kRootHost, std::exchange(job.unannounced, {}));
    case Alarm::judge_stranded:
      record_stranded(run);
      if (!runs_.at(run).keep_going) end_run(run, SIGTERM);
      return;
    case Alarm::judge_leaver:
      if (ending || job.in_library.empty() || runs_.at(run).cause.is_failure()) return;
      return fail_run(run,
                      leaver(job, job.unfinalized.front(), job.in_library, "in their MPI library"));
    case Alarm::notice_unjoined: {
      job.join_noticed = true;
      const RankSet missing =
          RankSet::span(0, job.spec.size()).minus(job.summary.joined).minus(job.summary.exited);
      if (ending || missing.empty() || job.summary.joined.minus(job.summary.exited).empty()) return;
      return tell_client(run, wire::Notice{run, causes::never_joined(context_, job.spec, missing)});
    }
    case Alarm::no_answer:
      return give_up_on(job, job.not_ending,
                        "did not answer; it ends its own ranks when it finds itself cut off");
    case Alarm::no_exit: {
      const HostSet hosts =
          job.spec.placement.hosts_of(RankSet::span(0, job.spec.size()).minus(job.summary.exited));
      return give_up_on(job, hosts.intersection(job.not_done), "has ranks that outlive SIGKILL");
    }
  }
}

wire::Cause Head::loss_of(const HostSet& hosts) const {
  for (const auto& [lost, cause] : losses_) {
    if (lost.intersects(hosts)) return cause;
  }
  return {};
}

void Head::give_up_on(Job& job, const HostSet& hosts, std::string_view why) {
  if (hosts.empty()) return;
  const JobNumber run = job.spec.run;
  tell_client(run,
              wire::Notice{run, fmt::format("{} {}", causes::name_hosts(context_, hosts), why)});
  if (context_.tree->pool.empty() || closing_) silent_hosts_.add(hosts);
  job.not_done = job.not_done.minus(hosts);
  advance(job.spec.number);
}

void Head::fail_run(JobNumber run, wire::Cause cause) {
  record(run, std::move(cause));
  if (!runs_.at(run).keep_going) end_run(run, SIGTERM);
}

// The first cause stands.
void Head::record(JobNumber run, wire::Cause cause) {
  if (!runs_.contains(run)) return;
  record_stranded(run);
  if (runs_.at(run).cause.is_failure() || !cause.is_failure()) return;
  runs_.at(run).cause = cause;
  tell_client(run, wire::RunFailed{run, std::move(cause)});
}

void Head::record_stranded(JobNumber run) {
  const auto stranded = std::exchange(runs_.at(run).stranded, std::nullopt);
  if (!stranded) return;
  const Job* home = find_job(stranded->gone_job);
  if (home != nullptr && home->pids.contains(stranded->gone_rank)) {
    // A rank that finished properly is missed only because its keys went with its host.
    const wire::Cause loss =
        loss_of(RankSet::only(home->spec.placement.host_of(stranded->gone_rank)));
    if (loss.is_failure() && !home->unfinalized.contains(stranded->gone_rank)) {
      return record(run, loss);
    }
    return record(run, leaver(*home, stranded->gone_rank, stranded->waiting, stranded->where));
  }
  record(run, {wire::CauseKind::rank_left, wire::kOwnFailureStatus,
               fmt::format("rank {} of job {} has gone,\nwhile {} waited for it {}",
                           stranded->gone_rank, wire::job_id(context_.tree_id, stranded->gone_job),
                           stranded->waiting.describe(), stranded->where),
               stranded->gone_job, stranded->gone_rank});
}

wire::Cause Head::leaver(const Job& job, Rank rank, const RankSet& waiting,
                         std::string_view where) const {
  using causes::Departure;
  const Departure departure = !job.summary.joined.contains(rank) ? Departure::before_joining
                              : job.unfinalized.contains(rank)   ? Departure::without_finalizing
                                                                 : Departure::finalized;
  const auto pid = job.pids.find(rank);
  return causes::rank_left(context_, job.spec, rank, pid != job.pids.end() ? pid->second : 0,
                           departure, waiting, where);
}

}  // namespace convene::core
