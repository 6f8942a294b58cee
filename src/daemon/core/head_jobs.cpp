// A job's life at the root: queued, starting, running, ending, ended.
#include <csignal>

#include "common/base/error.h"
#include "daemon/core/head.h"

namespace convene::core {
namespace {

// How long a host gets to confirm that it is ending its ranks, and to finish after SIGKILL.
constexpr Millis kLeastAnswerTime = 1000;
constexpr Millis kTimeToDie = 10000;
// A silent host is given up this long before the grace period ends, so the launcher returns in it.
constexpr Millis kTimeToReturn = 400;

void check_programs(const wire::JobSpec& spec) {
  if (spec.programs.empty()) fail("a job needs a program");
  for (const wire::Program& program : spec.programs) {
    if (program.argv.empty()) fail("a program needs a name");
  }
  const std::uint64_t ranks = ranks_asked(spec.programs);
  if (!spec.placement.empty() && ranks != spec.size()) {
    fail("the programs have {} ranks, but {} are placed", ranks, spec.size());
  }
  if (spec.grace < 0 || spec.grace > INT32_MAX) fail("the grace period is out of range");
}

}  // namespace

Head::Job* Head::find_job(JobNumber number) {
  const auto found = jobs_.find(number);
  return found != jobs_.end() ? &found->second : nullptr;
}

void Head::submit(const Request& request, wire::JobSpec spec) {
  const bool queues = spec.placement.empty();
  try {
    check_programs(spec);
    if (queues && slots_.starting().empty()) slots_.size_to_fit(spec);
    if (!queues && spec.placement.hosts().back() >= slots_.hosts().size()) {
      fail("the job is placed on a host that the tree does not have");
    }
    spec.run = last_job_ + 1;
    spec.parent = 0;
    admit(std::move(spec));
  } catch (const Error& error) {
    return reply(request, wire::Submitted{error.what()});
  }
  Job& job = jobs_.at(last_job_);
  Run& run = runs_.at(last_job_);
  run.client = request.client;
  run.keep_going = job.spec.keep_going;
  if (job.spec.in_batch) job.summary.batch = join_batch(request.client, job.spec.run);
  reply(request, wire::Submitted{"", job.spec.number, job.summary.id});
  if (!queues) return start(job);
  queue_.insert(job.spec.number);
  start_queued_jobs();
}

void Head::spawn(const Asker& asker, Rank rank, wire::Spawn request) try {
  wire::JobSpec spec = jobs_.at(asker.job).spec;
  if (runs_.at(spec.run).ending) fail("the job is ending");
  const wire::Program parent = spec.programs[spec.program_of(rank)];
  for (wire::Program& program : request.programs) {
    if (program.count == 0) fail("a spawned program needs at least one rank");
    program.env.insert(program.env.begin(), parent.env.begin(), parent.env.end());
    program.unset.insert(program.unset.end(), parent.unset.begin(), parent.unset.end());
    if (!parent.directory.empty() && !program.directory.starts_with('/')) {
      program.directory = parent.directory + '/' + program.directory;
    }
  }
  spec.programs = std::move(request.programs);
  spec.placement = slots_.place_on_least_busy(spec, asker.host);
  check_programs(spec);
  spec.preput = std::move(request.preput);
  spec.parent = asker.job;
  spec.parent_rank = rank;
  spec.name.clear();
  spec.binding = {};
  spec.input = wire::InputMode::none;
  spec.master_port = 0;
  Job& job = admit(std::move(spec));
  job.spawner = asker;
  job.summary.batch = jobs_.at(asker.job).summary.batch;
  start(job);
} catch (const Error& error) {
  asker.tell(context_, {Status::spawn_failed, error.what()});
}

Head::Job& Head::admit(wire::JobSpec spec) {
  if (closing_) fail("the daemons are stopping");
  if (jobs_.size() >= limits::kJobs) {
    fail("there are already {} jobs queued or running, which is the limit", limits::kJobs);
  }
  spec.number = ++last_job_;
  if (spec.first_attempt == 0) spec.first_attempt = spec.number;
  runs_[spec.run].jobs.insert(spec.number);
  Job& job = jobs_[spec.number];
  job.summary = {.number = spec.number,
                 .run = spec.run,
                 .id = wire::job_id(context_.tree_id, spec.number),
                 .name = spec.name,
                 .command = spec.programs.front().argv,
                 .size = static_cast<std::uint32_t>(ranks_asked(spec.programs)),
                 .submitted_at = context_.epoch + context_.now};
  job.spec = std::move(spec);
  return job;
}

void Head::start_queued_jobs() {
  while (!closing_ && !queue_.empty() && slots_.starting().empty()) {
    Job& job = jobs_.at(*queue_.begin());
    try {
      slots_.size_to_fit(job.spec);
    } catch (const Error& error) {
      record(job.spec.run, !losses_.empty() && context_.tree->pool.empty()
                               ? loss_of(slots_.lost())
                               : wire::own_failure(error.what()));
      finish(job);
      continue;
    }
    auto placement = slots_.place_on_free_slots(job.spec);
    if (!placement) return;
    queue_.erase(queue_.begin());
    job.spec.placement = std::move(*placement);
    start(job);
  }
}

void Head::start(Job& job) {
  const wire::JobSpec& spec = job.spec;
  const HostSet hosts = spec.placement.hosts();
  slots_.occupy(spec);
  job.summary.state = wire::JobState::starting;
  job.summary.size = spec.size();
  job.summary.placement = spec.placement;
  job.summary.program_sizes = spec.program_sizes();
  job.summary.started_at = context_.epoch + context_.now;
  tell_client(spec.run, wire::JobPlaced{job.summary});
  if (hosts.intersects(slots_.lost())) {
    record(spec.run, loss_of(hosts));
    end_run(spec.run, SIGTERM);
  } else if (spec.torch && hosts.size() > 1) {
    context_.send(spec.placement.host_of(0), wire::Prepare{spec.number});
  } else {
    launch(job);
  }
}

void Head::launch(Job& job) {
  job.launched = true;
  job.not_started = job.not_done = job.spec.placement.hosts();
  context_.send(kRootHost, wire::Launch{job.spec});
  if (runs_.at(job.spec.run).stopped)
    context_.send(kRootHost, wire::SignalRanks{job.spec.number, SIGSTOP});
  for (const wire::Frame& input : std::exchange(job.early_input, {})) pass_input(job, input);
}

void Head::pass_input(Job& job, const wire::Frame& input) {
  const wire::JobSpec& spec = job.spec;
  if (!job.launched) {
    job.early_input.push_back(input);  // the client's window bounds it
  } else if (spec.input == wire::InputMode::all) {
    context_.forward(kRootHost, input);
  } else if (spec.input == wire::InputMode::one_rank && spec.input_rank < spec.size()) {
    // By way of this host's own queue, so that it cannot overtake the Launch.
    wire::Frame addressed = input;
    addressed.header.tag = spec.placement.host_of(spec.input_rank);
    context_.effects.sends.push_back({kRootHost, std::move(addressed)});
  }
}

void Head::on_progress(HostIndex host, const wire::Progress& progress) {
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

void Head::advance(JobNumber number) {
  Job* job = find_job(number);
  if (job == nullptr) return;
  if (job->summary.state == wire::JobState::starting && job->launched && job->not_started.empty()) {
    job->summary.state = wire::JobState::running;
    tell_client(job->spec.run, wire::JobStarted{number, job->spec.run});
    if (job->spawner) job->spawner->tell(context_, {.value = Bytes(job->summary.id)});
    job->spawner.reset();
  }
  if (!job->not_done.empty()) return;
  finish(*job);
  start_queued_jobs();
}

void Head::signal(JobNumber run, int signal) {
  if (!runs_.contains(run)) return;
  if (signal == SIGSTOP || signal == SIGCONT) runs_.at(run).stopped = signal == SIGSTOP;
  for (const JobNumber job : runs_.at(run).jobs) {
    if (jobs_.at(job).launched) context_.send(kRootHost, wire::SignalRanks{job, signal});
  }
}

void Head::end_run(JobNumber run, int signal) {
  if (!runs_.contains(run)) return;
  runs_.at(run).ending = true;
  for (const JobNumber job : std::set(runs_.at(run).jobs)) end_job(job, signal);
}

void Head::end_runs(const std::vector<JobNumber>& runs, const wire::Cause& cause, int signal) {
  // Latest first, so that no queued one starts in the slots that another leaves.
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    record(*run, cause);
    end_run(*run, signal);
  }
}

void Head::end_job(JobNumber number, int signal) {
  Job* job = find_job(number);
  if (job == nullptr) return;
  const bool again =
      std::exchange(job->summary.state, wire::JobState::ending) == wire::JobState::ending;
  if (again && signal != SIGKILL) return;
  if (job->launched) {
    context_.send(kRootHost, wire::SignalRanks{number, signal, true});
    job->not_done = job->not_done.minus(slots_.starting());
    if (!again) job->not_ending = job->not_done;
    const Millis grace = signal == SIGKILL ? 0 : job->spec.grace;
    alarms_.set({number, Alarm::no_answer},
                context_.now + std::max(grace - kTimeToReturn, kLeastAnswerTime));
    alarms_.set({number, Alarm::no_exit}, context_.now + grace + kTimeToDie);
  }
  advance(number);
}

void Head::finish(Job& job) {
  const JobNumber number = job.spec.number;
  const JobNumber run_number = job.spec.run;
  Run& run = runs_.at(run_number);
  if (run.stranded && run.stranded->job == number) record_stranded(run_number);
  if (job.summary.joined.empty() && !job.if_nobody_joined.empty()) {
    tell_client(run_number, wire::Notice{run_number, job.if_nobody_joined});
  }
  if (job.launched) context_.send(kRootHost, wire::Forget{number});
  if (job.spawner) job.spawner->tell(context_, {Status::spawn_failed, "the new job was ended"});
  if (number == run_number) run.summary = std::move(job.summary);
  slots_.vacate(job.spec);
  names_.forget_lookups_of(number);
  for (const Alarm alarm : kAlarms) alarms_.cancel({number, alarm});
  queue_.erase(number);
  jobs_.erase(number);
  run.jobs.erase(number);
  if (!run.jobs.empty()) return;

  wire::RunEnded ended{std::move(run.summary)};
  ended.job.state = wire::JobState::ended;
  ended.job.cause = run.cause;
  ended.job.ended_at = context_.epoch + context_.now;
  std::set<ClientId> clients{run.client};
  std::erase_if(watchers_, [&](const auto& watcher) {
    if (watcher.first == 0 || watcher.first == run_number) clients.insert(watcher.second);
    return watcher.first == run_number;
  });
  for (const ClientId client : clients) reply({client, wire::RunEnded::kKind, 0}, ended);
  if (ended.job.batch != 0) leave_batch(ended.job.batch, run_number);
  ++runs_ended_;
  if (run.cause.is_failure()) ++runs_failed_;
  names_.forget_names_of(run_number);
  runs_.erase(run_number);
  shut_down_if_closing();
}

}  // namespace convene::core
