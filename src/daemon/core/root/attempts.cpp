#include "daemon/core/root/attempts.h"

#include <csignal>

#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/core/attributes.h"

namespace convene::core {
namespace {

// How long a host gets to confirm that it is ending its ranks, and to finish after SIGKILL.
constexpr Millis kLeastAnswerTime = 1000;
constexpr Millis kTimeToDie = 10000;
// A silent host is given up this long before the grace period ends, so the launcher returns in it.
constexpr Millis kTimeToReturn = 400;
constexpr Millis kLingerNotice = 2000;

}  // namespace

wire::JobSummary summarize(const Context& context, const wire::JobSpec& spec) {
  return {.number = spec.number,
          .run = spec.run,
          .main = spec.main,
          .index = spec.index,
          .attempt = spec.attempt,
          .id = wire::job_id(context.tree_id, spec.number),
          .name = spec.shown_name(),
          .command = spec.programs.front().argv,
          .size = static_cast<std::uint32_t>(ranks_asked(spec.programs)),
          .submitted_at = context.epoch + context.now,
          .cpus_per_rank = spec.binding.cpus_per_rank,
          .grace = spec.grace};
}

Attempts::Job* Attempts::find_job(JobNumber number) {
  const auto found = jobs_.find(number);
  return found != jobs_.end() ? &found->second : nullptr;
}

const wire::JobSummary* Attempts::find(JobNumber number) const {
  if (const auto job = jobs_.find(number); job != jobs_.end()) return &job->second.summary;
  const auto attempt = attempts_.find(number);
  return attempt != attempts_.end() ? &attempt->second.result.job : nullptr;
}

std::vector<wire::JobSummary> Attempts::describe(JobNumber main) const {
  const Attempt& attempt = attempts_.at(main);
  std::vector<wire::JobSummary> jobs;
  if (!attempt.jobs.contains(main)) jobs.push_back(attempt.result.job);
  for (const JobNumber job : attempt.jobs) jobs.push_back(jobs_.at(job).summary);
  jobs.front().cause = attempt.result.job.cause;
  return jobs;
}

std::set<JobNumber> Attempts::runs_with_job_named(std::string_view name) const {
  std::set<JobNumber> runs;
  for (const auto& [number, job] : jobs_) {
    if (job.summary.name == name) runs.insert(job.spec.run);
  }
  return runs;
}

void Attempts::start(wire::JobSpec spec, Allotment allotment, bool may_move) {
  spec.main = spec.number;
  spec.parent = 0;
  spec.keep_going |= spec.ulfm;
  if (spec.ulfm) ++ulfm_attempts_;
  attempts_[spec.main] = {
      .result = {.job = {.run = spec.run, .index = spec.index},
                 .may_move = may_move && allotment.usage.size() == 1 && spec.programs.size() == 1},
      .keep_going = spec.keep_going,
      .ulfm = spec.ulfm};
  place(std::move(spec), std::move(allotment), std::nullopt);
}

void Attempts::on_ask(HostIndex host, const wire::Ask& ask) {
  const Job* job = find_job(ask.job);
  if (job == nullptr) return;
  const Asker asker{host, ask.wait, ask.job};
  const wire::Frame request{{ask.kind}, ask.payload};
  switch (ask.kind) {
    case wire::Publish::kKind:
      return asker.tell(context_, names_.publish(job->spec.main, request.as<wire::Publish>()));
    case wire::Unpublish::kKind:
      return asker.tell(context_, names_.unpublish(job->spec.main, request.as<wire::Unpublish>()));
    case wire::Lookup::kKind:
      return names_.look_up(asker, request.as<wire::Lookup>());
    case wire::Spawn::kKind:
      return spawn(asker, ask.rank, request.as<wire::Spawn>());
    case wire::DescribeJob::kKind: {
      const Job* other = find_job(request.as<wire::DescribeJob>().job);
      if (other == nullptr || !other->launched) {
        return asker.tell(context_, {Status::not_found, "no such job is running"});
      }
      return asker.tell(context_,
                        {.value = Bytes(wire::encode(map_of(*context_.tree, other->spec)))});
    }
    default:
      return asker.tell(context_, {Status::protocol, "the root does not know the request"});
  }
}

void Attempts::spawn(const Asker& asker, Rank rank, wire::Spawn request) try {
  wire::JobSpec spec = jobs_.at(asker.job).spec;
  if (attempts_.at(spec.main).ending) fail("the job is ending");
  if (is_full()) fail("there are already {} jobs running, which is the limit", limits::kJobs);
  if (request.programs.empty()) fail("a job needs a program");
  const wire::Program parent = spec.programs[spec.program_of(rank)];
  if (spec.parent == 0) spec.origin = spec.program_of(rank);
  for (wire::Program& program : request.programs) {
    if (program.argv.empty()) fail("a program needs a name");
    if (program.count == 0) fail("a spawned program needs at least one rank");
    program.env.insert(program.env.begin(), parent.env.begin(), parent.env.end());
    program.unset.insert(program.unset.end(), parent.unset.begin(), parent.unset.end());
    if (!parent.directory.empty() && !program.directory.starts_with('/')) {
      program.directory = parent.directory + '/' + program.directory;
    }
  }
  spec.programs = std::move(request.programs);
  spec.preput = std::move(request.preput);
  spec.parent = asker.job;
  spec.parent_rank = rank;
  spec.name.clear();
  spec.binding = request.binding;
  spec.wanted.ranks_per_host = request.ranks_per_host;
  spec.wanted.round_robin = request.round_robin;
  spec.input = wire::InputMode::none;
  spec.master_port = 0;
  Allotment allotment = resources_.place_spawn(spec, asker.host);
  spec.number = next_number();
  place(std::move(spec), std::move(allotment), asker);
} catch (const Error& error) {
  asker.tell(context_, {Status::spawn_failed, error.what()});
}

void Attempts::place(wire::JobSpec unplaced, Allotment allotment, std::optional<Asker> spawner) {
  Job& job = jobs_[unplaced.number];
  wire::JobSpec& spec = job.spec = std::move(unplaced);
  attempts_.at(spec.main).jobs.insert(spec.number);
  allotment.apply_to(spec);
  if (spec.queues) spec.cpu_shares = resources_.cpu_shares(allotment);
  resources_.take(allotment);
  job.allotment = std::move(allotment);
  job.spawner = spawner;
  job.summary = summarize(context_, spec);
  job.summary.state = wire::JobState::starting;
  job.summary.placement = spec.placement;
  job.summary.program_sizes = spec.program_sizes();
  job.summary.started_at = job.summary.submitted_at;
  const HostSet hosts = spec.placement.hosts();
  wire::JobPlaced placed{job.summary};
  for (const HostIndex host : hosts.back() >= first_hosts_ ? hosts : HostSet())
    placed.names.push_back(context_.name_of(host));
  viewers_.tell_reader(spec.run, placed);

  if (hosts.intersects(members_.lost())) {
    end(spec.main, members_.loss_of(hosts), SIGTERM, false);
  } else if (spec.torch && hosts.size() > 1) {
    context_.send(spec.placement.host_of(0), wire::Prepare{spec.number});
  } else {
    launch(job);
  }
}

void Attempts::on_prepared(const wire::Prepared& prepared) {
  Job* job = find_job(prepared.job);
  if (job == nullptr || job->launched) return;
  job->spec.master_address = prepared.address;
  job->spec.master_port = prepared.port;
  launch(*job);
}

void Attempts::launch(Job& job) {
  const JobNumber number = job.spec.number;
  job.launched = true;
  job.not_started = job.not_done = job.spec.placement.hosts();
  context_.send(kRootHost, wire::Launch{job.spec});
  if (attempts_.at(job.spec.main).paused) job.early_signals.push_back(SIGSTOP);
  for (const int signal : std::exchange(job.early_signals, {})) {
    context_.send(kRootHost, wire::SignalRanks{number, signal});
  }
  for (const wire::Frame& input : std::exchange(job.early_input, {})) pass_input(number, input);
}

void Attempts::pass_input(JobNumber number, const wire::Frame& input) {
  Job* job = find_job(number);
  if (job == nullptr) return;
  const wire::JobSpec& spec = job->spec;
  if (!job->launched) {
    job->early_input.push_back(input);  // the client's window bounds it
  } else if (spec.input == wire::InputMode::all) {
    context_.forward(kRootHost, input);
  } else if (spec.input == wire::InputMode::one_rank && spec.input_rank < spec.size()) {
    // By way of this host's own queue, so that it cannot overtake the Launch.
    wire::Frame addressed = input;
    addressed.header.tag = spec.placement.host_of(spec.input_rank);
    context_.effects.sends.push_back({kRootHost, std::move(addressed)});
  }
}

void Attempts::notify(JobNumber number, std::string message) {
  const wire::JobSummary* job = find(number);
  if (job == nullptr) return;
  viewers_.tell_all(job->run, wire::Notice{number, std::move(message), job->run, job->index});
}

void Attempts::release_output(JobNumber main) {
  for (const JobNumber number : attempts_.at(main).jobs) {
    for (const HostIndex host : jobs_.at(number).not_done) {
      context_.send(host, wire::OutputTaken{number, host, UINT32_MAX});
    }
  }
}

void Attempts::on_progress(HostIndex host, const wire::Progress& progress) {
  Job* job = find_job(progress.job);
  if (job == nullptr) return;
  if (progress.started) job->not_started.remove(host);
  if (progress.ending || progress.done) job->not_ending.remove(host);
  job->summary.joined.add(progress.joined);
  if (!progress.if_nobody_joined.empty()) job->if_nobody_joined = progress.if_nobody_joined;
  job->in_library = job->in_library.minus(job->spec.placement.ranks_on(host));
  job->in_library.add(progress.in_library);
  job->has_waited = job->has_waited || progress.waited || !progress.in_library.empty();
  if (job->has_waited && !job->join_noticed) {
    alarms_.set({progress.job, Alarm::notice_unjoined},
                deadline_after(context_.now, job->spec.join_notice));
  }
  on_exits(*job, progress);  // which may end the job
  if (job = find_job(progress.job); job != nullptr && progress.done) job->not_done.remove(host);
  advance(progress.job);
}

void Attempts::advance(JobNumber number) {
  Job* job = find_job(number);
  if (job == nullptr) return;
  if (job->summary.state == wire::JobState::starting && job->launched && job->not_started.empty()) {
    job->summary.state = wire::JobState::running;
    viewers_.tell_reader(job->spec.run, wire::JobStarted{number, job->spec.run});
    if (job->spawner) job->spawner->tell(context_, {.value = Bytes(job->summary.id)});
    job->spawner.reset();
  }
  if (job->not_done.empty()) finish(*job);
}

void Attempts::signal(JobNumber main, int signal) {
  if (!attempts_.contains(main)) return;
  Attempt& attempt = attempts_.at(main);
  const bool is_pause = signal == SIGSTOP || signal == SIGCONT;
  if (is_pause) attempt.paused = signal == SIGSTOP;
  for (const JobNumber number : attempt.jobs) {
    Job& job = jobs_.at(number);
    if (job.launched) {
      context_.send(kRootHost, wire::SignalRanks{number, signal});
    } else if (!is_pause && job.early_signals.size() < NSIG) {
      job.early_signals.push_back(signal);
    }
  }
}

void Attempts::end(JobNumber main, wire::Cause cause, int signal, bool is_run_wide) {
  if (!attempts_.contains(main)) return;
  if (record(main, std::move(cause), !is_run_wide))
    attempts_.at(main).result.was_stopped = is_run_wide;
  end_jobs(main, signal);
}

void Attempts::end_jobs(JobNumber main, int signal) {
  attempts_.at(main).ending = true;
  for (const JobNumber job : std::set(attempts_.at(main).jobs)) end_job(job, signal);
}

void Attempts::end_job(JobNumber number, int signal) {
  Job* job = find_job(number);
  if (job == nullptr) return;
  const bool again =
      std::exchange(job->summary.state, wire::JobState::ending) == wire::JobState::ending;
  if (again && signal != SIGKILL) return;
  if (job->launched) {
    context_.send(kRootHost, wire::SignalRanks{number, signal, true});
    job->not_done = job->not_done.minus(members_.starting());
    if (!again) job->not_ending = job->not_done;
    const Millis grace = signal == SIGKILL ? 0 : job->spec.grace;
    const Millis now = context_.now;
    if (grace > kLingerNotice) alarms_.set({number, Alarm::notice_lingering}, now + kLingerNotice);
    alarms_.set({number, Alarm::no_answer},
                now + std::max(grace - kTimeToReturn, kLeastAnswerTime));
    alarms_.set({number, Alarm::no_exit}, now + grace + kTimeToDie);
  }
  advance(number);
}

void Attempts::finish(Job& job) {
  const JobNumber number = job.spec.number;
  const JobNumber main = job.spec.main;
  Attempt& attempt = attempts_.at(main);
  if (attempt.stranded && attempt.stranded->job == number) record_stranded(main);
  if (attempt.ulfm && attempt.jobs.size() == 1) {
    if (!attempt.has_survivor) record(main, attempt.first_death);
    --ulfm_attempts_;
  }
  if (job.summary.joined.empty() && !job.if_nobody_joined.empty())
    notify(number, job.if_nobody_joined);
  if (job.launched) {
    context_.send(kRootHost, wire::Forget{number});
  } else if (job.spec.torch) {  // rank 0's host may hold a port for it
    context_.send(job.spec.placement.host_of(0), wire::Forget{number});
  }
  if (job.spawner) job.spawner->tell(context_, {Status::spawn_failed, "the new job was ended"});
  if (number == main) {
    job.summary.cause = std::move(attempt.result.job.cause);
    attempt.result.job = std::move(job.summary);
  }
  resources_.give_back(job.allotment);
  names_.forget_lookups_of(number);
  for (int alarm = 0; alarm <= static_cast<int>(Alarm::no_exit); ++alarm) {
    alarms_.cancel({number, static_cast<Alarm>(alarm)});
  }
  jobs_.erase(number);
  attempt.jobs.erase(number);
  if (!attempt.jobs.empty()) return;

  attempt.result.job.state = wire::JobState::ended;
  attempt.result.job.ended_at = context_.epoch + context_.now;
  ended_.push_back(std::move(attempt.result));
  names_.forget_names_of(main);
  attempts_.erase(main);
}

}  // namespace convene::core
