#include "daemon/core/root/runs.h"

#include <csignal>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::core {
namespace {

constexpr Millis kFirstPauseAside = 1000;
constexpr Millis kLongestPauseAside = 300000;
constexpr Millis kLongestTime = INT64_MAX / 4;  // so that sums of times cannot overflow

std::size_t size_of(const wire::Submit& order) {
  std::size_t bytes = order.instructions.size() + order.spec.directory.size();
  for (const wire::Program& program : order.spec.programs)
    bytes += 2 * wire::encode(program).size();
  return bytes;
}

// So that one reply can list a full queue.
void cut_short(std::vector<std::string>& command) {
  std::size_t room = 4 * limits::kKiB;
  for (std::size_t i = 0; i < command.size(); room -= command[i++].size() + 1) {
    if (command[i].size() < room) continue;
    command[i] = command[i].substr(0, room) + "...";
    return command.resize(i + 1);
  }
}

void add_recorders_loss(wire::Cause& outcome, std::uint64_t bytes, bool had_files) {
  if (bytes == 0 && !had_files) return;
  const std::string loss =
      "its recorder ended early: " +
      (bytes > 0 ? fmt::format("up to {} bytes of output are not in its log", bytes)
                 : "its report or its files are incomplete");
  outcome = outcome.status == 0
                ? wire::own_failure("the job succeeded, but " + loss)
                : wire::Cause{outcome.kind, outcome.status, outcome.text() + '\n' + loss};
}

}  // namespace

void Runs::check(const wire::Submit& order) const {
  const wire::JobSpec& spec = order.spec;
  const auto check_host = [&](HostIndex host) {
    if (host >= root_.members.size()) fail("the job asks for a host that the tree does not have");
  };
  if (spec.programs.empty()) fail("a job needs a program");
  for (const wire::Program& program : spec.programs) {
    if (program.argv.empty()) fail("a program needs a name");
  }
  HostSet listed;
  for (const HostIndex host : spec.wanted.order) {
    check_host(host);
    if (listed.contains(host)) fail("the job lists a host twice");
    listed.add(host);
  }
  if (!spec.placement.empty()) {
    check_host(spec.placement.hosts().back());
    const std::uint64_t ranks = ranks_asked(spec.programs);
    if (ranks != spec.size())
      fail("the programs have {} ranks, but {} are placed", ranks, spec.size());
  }
  if (output_directories_.contains(order.output_directory)) {
    fail("another job that is queued or running writes its output to {}",
         printable(order.output_directory));
  }
  for (const Millis limit : {spec.stall_notice, spec.stall_after}) {
    if (limit < 0 || limit > kLongestTime) fail("the time for a stall is out of range");
  }
  if (spec.grace < 0 || spec.grace > kLongestTime) fail("the grace period is out of range");
  if (order.array.contains(wire::kNoIndex)) fail("an index must be less than {}", wire::kNoIndex);
  if (runs_.size() + root_.records.size() >= limits::kRuns) {
    fail("there are already {} jobs queued or running, which is the limit", limits::kRuns);
  }
  if (bytes_ + variables_.bytes() > limits::kQueueBytes) {
    fail("the queued jobs' commands and variables already take {} MiB, which is the limit",
         limits::kQueueBytes / limits::kMiB);
  }
}

// What a rank submits may use any GPU that the rank's own job could have had, not just the rank's.
void Runs::widen_devices(std::vector<std::string>& variables) const {
  const JobNumber parent = run_of(wire::job_number(
      root_.context.tree_id, find_variable(variables, "CONVENE_JOB").value_or("")));
  if (parent == 0 || !runs_.at(parent).spec.binding.uses_gpus()) return;
  std::erase_if(variables, selects_devices);
  std::ranges::copy(runs_.at(parent).spec.env, std::back_inserter(variables));
}

void Runs::submit(const Request& request, wire::Submit order) {
  try {
    check(order);
  } catch (const Error& error) {
    return root_.viewers.reply(request, wire::Submitted{error.what()});
  }
  const std::size_t bytes = size_of(order);
  wire::JobSpec& spec = order.spec;
  const JobNumber number = spec.number = spec.run = spec.main = root_.attempts.next_number();
  spec.queues = spec.queues || spec.placement.empty() || !order.array.empty();
  if (root_.resources.has_slot_per_gpu() && !spec.binding.uses_gpus())
    spec.binding.gpus_per_rank = 1;
  wire::RunSummary summary{summarize(root_.context, spec), order.detached,
                           std::string(find_variable(spec.env, "SLURM_JOB_ID").value_or(""))};
  cut_short(summary.job.command);
  std::vector<std::string> variables = std::exchange(spec.env, {});
  widen_devices(variables);
  std::ranges::copy_if(variables, std::back_inserter(spec.env), selects_devices);
  const bool may_move = spec.placement.empty();
  Run run(std::move(summary), order.array, spec.max_restarts);
  Entry& entry =
      runs_
          .emplace(number, Entry{.run = std::move(run),
                                 .spec = std::move(spec),
                                 .environment = variables_.share(std::move(variables)),
                                 .instructions = Bytes::copy_of(order.instructions.view()),
                                 .timeout = std::clamp<Millis>(order.timeout, 0, kLongestTime),
                                 .bytes = bytes,
                                 .submission = request,
                                 .only_place = order.only_place,
                                 .may_move = may_move})
          .first->second;
  bytes_ += bytes;
  root_.shipments.hold(entry.spec.shipment.id);
  if (!entry.spec.queues && entry.spec.max_restarts > 0)
    entry.roster =
        std::make_unique<Roster>(root_.members, entry.spec, root_.context.tree->pool.empty());
  entry.output_directory = std::move(order.output_directory);
  if (!entry.output_directory.empty()) output_directories_.insert(entry.output_directory);
  unconfirmed_.insert(number);
  if (entry.is_detached()) return;
  root_.viewers.open(number, request.client, true);
  // Someone waits for this one job, so its time in the queue counts.
  if (entry.timeout > 0 && !entry.is_array())
    deadlines_.set({number, 0}, root_.context.now + entry.timeout);
}

// A job that could not fit even if no slot were busy is refused rather than queued.
void Runs::confirm(JobNumber number) {
  Entry& entry = runs_.at(number);
  if (!entry.spec.queues) return accept(entry);
  if (!root_.members.awaited().empty()) return;
  const auto view = hardware_.view_for(entry.spec);
  if (!view) return;
  wire::Submitted reply;
  try {
    const Allotment allotment = root_.resources.place_if_idle(entry.spec, *view);
    entry.run.set_size(allotment.placement.size());
    if (!entry.only_place) return accept(entry);
    reply.placed = entry.spec;
    allotment.apply_to(reply.placed);
  } catch (const Error& error) {
    if (!entry.only_place && may_wait_for_hosts(entry, *view)) return accept(entry);
    reply.error = error.what();
    hardware_.forget();
  }
  root_.viewers.reply(entry.submission, reply);
  root_.viewers.close(number);
  erase(entry);
}

void Runs::accept(Entry& entry) {
  unconfirmed_.erase(entry.number());
  const wire::RunSummary& summary = entry.run.as_submitted();
  root_.viewers.reply(entry.submission, wire::Submitted{"", entry.number(), summary.job.id});
  if (entry.is_detached()) {
    root_.viewers.send_event(
        root_.records.recorder_on(wire::host_of_client(entry.submission.client)),
        wire::RecordRun{wire::RecordRun::Step::note, summary, entry.instructions});
  }
  enqueue(entry, false);
  warm_spares(entry);
}

// A queued run has no channel, and its recorder knows nothing of it, so it costs them nothing.
void Runs::open_channel(Entry& entry) {
  if (root_.viewers.is_open(entry.number())) return;
  const ClientId recorder =
      root_.records.recorder_on(wire::host_of_client(entry.submission.client));
  root_.viewers.open(entry.number(), recorder, false);
  root_.viewers.send_event(recorder, wire::RecordRun{wire::RecordRun::Step::follow,
                                                     entry.run.as_submitted(), entry.instructions});
}

JobNumber Runs::run_of(JobNumber number) const {
  if (runs_.contains(number)) return number;
  const wire::JobSummary* job = root_.attempts.find(number);
  return job != nullptr ? job->run : 0;
}

bool Runs::is_in_array(JobNumber number) const {
  const JobNumber run = run_of(number);
  return run != 0 && run != number && runs_.at(run).is_array();
}

void Runs::signal(JobNumber number, int signal) {
  if (is_in_array(number)) return root_.attempts.signal(root_.attempts.find(number)->main, signal);
  if (run_of(number) == 0) return;
  Entry& entry = runs_.at(run_of(number));
  for (const auto& [main, each] : entry.run.running()) root_.attempts.signal(main, signal);
  if (signal == SIGSTOP || signal == SIGCONT) entry.is_paused = signal == SIGSTOP;
  enqueue(entry, false);
}

void Runs::end(JobNumber number, const wire::Cause& cause, int signal) {
  if (run_of(number) == 0) return;
  Entry& entry = runs_.at(run_of(number));
  if (!is_in_array(number)) return stop(entry, cause, signal);
  const JobNumber main = root_.attempts.find(number)->main;
  entry.run.cancel(main);
  root_.attempts.end(main, cause, signal, false);
}

void Runs::end_all(const wire::Cause& cause, int signal, bool only_queued) {
  for (auto& [number, entry] : runs_) {
    if (!only_queued || entry.spec.queues) stop(entry, cause, signal);
  }
}

void Runs::stop(Entry& entry, const wire::Cause& cause, int signal) {
  const JobNumber number = entry.number();
  const bool is_first =
      entry.run.stop(cause.is_failure() ? cause : wire::own_failure("the job was ended"));
  if (unconfirmed_.contains(number)) accept(entry);
  if (is_first) root_.viewers.tell_all(number, wire::RunStopped{number, cause});
  dequeue(number);
  stop_awaiting_hosts(entry);
  for (const auto& [main, each] : entry.run.running())
    root_.attempts.end(main, cause, signal, true);
  touched_.push_back(number);
}

void Runs::release_output(JobNumber run) {
  if (!runs_.contains(run)) return;
  for (const auto& [main, each] : runs_.at(run).run.running()) {
    if (root_.attempts.find(main) != nullptr) root_.attempts.release_output(main);
  }
}

// That a run ends with its launcher is a property of the run. A detached one has none.
void Runs::on_reader_gone(JobNumber run) {
  Entry& entry = runs_.at(run);
  release_output(run);
  if (!entry.is_detached())
    return stop(entry, wire::own_failure("the job's launcher has gone"), SIGTERM);
  // Jobs that run may finish, but no more of an array start, since their output would be lost.
  if (entry.is_array() && entry.run.has_tries()) {
    entry.run.stop(wire::own_failure("the array was stopped, because its recorder ended early"));
    dequeue(run);
    stop_awaiting_hosts(entry);
    touched_.push_back(run);
  }
}

void Runs::on_output_taken(JobNumber run) {
  if (const auto found = runs_.find(run); found != runs_.end()) enqueue(found->second, false);
}

void Runs::on_not_forked(const wire::NotForked& news) {
  if (!runs_.contains(news.run)) return;
  const std::string text = runs_.at(news.run).warm_hosts.notice_of(root_.context, news);
  if (!text.empty()) root_.viewers.tell_all(news.run, wire::Notice{news.run, text, news.run});
}

void Runs::advance() {
  if (std::exchange(epoch_, root_.members.epoch()) != root_.members.epoch()) on_hosts_changed();
  for (bool is_moving = true; is_moving;) {
    for (Attempts::Ended& ended : root_.attempts.take_ended()) on_attempt_ended(std::move(ended));
    for (const JobNumber number : std::exchange(touched_, {})) {
      const auto found = runs_.find(number);
      if (found != runs_.end() && found->second.run.is_done()) finish(found->second);
    }
    for (const JobNumber number : std::set(unconfirmed_)) confirm(number);
    is_moving = start_next_in_queue();
    for (const JobNumber number : std::set(placed_)) is_moving |= start_placed(runs_.at(number));
  }
}

void Runs::on_attempt_ended(Attempts::Ended ended) {
  const wire::JobSummary& job = ended.job;
  Entry& entry = runs_.at(job.run);
  if (!entry.spec.preimport.empty()) entry.warm_hosts.add(job.placement.hosts().minus(ended.lost));
  const bool is_moved = job.cause.kind == wire::CauseKind::cannot_start &&
                        set_host_aside(entry, ended) && ended.is_untold;
  if (ended.is_untold && !is_moved)
    root_.viewers.tell_all(job.run, wire::JobFailed{job.run, job.number, job.index, job.cause});
  if (job.cause.kind != wire::CauseKind::cannot_start && !ended.was_stopped)
    entry.has_run_somewhere = true;
  review_hosts_set_aside(entry);

  wire::Sequel sequel = is_moved ? wire::Sequel::move
                                 : entry.run.sequel_of(job, ended.was_stopped, root_.context.now);
  if (sequel == wire::Sequel::restart && !prepare_restart(entry, ended))
    sequel = wire::Sequel::none;
  entry.run.conclude(job, sequel, {job.placement, ended.lost, ended.failed_at});
  deadlines_.cancel({job.run, job.number});
  last_looks_.cancel(job.number);
  root_.viewers.tell_reader(job.run, wire::AttemptEnded{job, sequel});
  if (entry.is_array()) root_.viewers.announce_end({{job}}, false);
  if (sequel == wire::Sequel::restart || sequel == wire::Sequel::move) enqueue(entry, true);
  touched_.push_back(job.run);
  root_.examiner.forget(job.number);
}

// Gives whether the run's jobs can go elsewhere.
bool Runs::set_host_aside(Entry& entry, const Attempts::Ended& ended) {
  const wire::JobSummary& job = ended.job;
  if (!entry.may_move || entry.run.is_stopped() || job.cause.job != job.number) return false;
  const HostIndex host = job.placement.host_of(job.cause.rank);
  SetAside& aside = entry.set_aside.try_emplace(host, SetAside{job.cause.detail}).first->second;
  const bool was_aside = aside.until != kNever;
  if (!ended.may_move) {
    // Such a job fails instead of moving, so each further try of the host would cost another.
    aside.until = root_.context.now + kLongestTime;
  } else if (!was_aside) {
    aside.pause = std::clamp(2 * aside.pause, kFirstPauseAside, kLongestPauseAside);
    aside.until = root_.context.now + aside.pause;
  }
  if (was_aside) return true;
  HostSet& excluded = entry.spec.wanted.excluded;
  excluded.add(host);
  try {
    const Hardware::View view = hardware_.view_for(entry.spec).value_or(Hardware::View());
    if (root_.resources.place_if_idle(entry.spec, view).placement.size() >= job.size) return true;
  } catch (const Error&) {
    // No host is left, so the fault is the job's own.
  }
  excluded.remove(host);
  entry.set_aside.erase(host);
  if (entry.has_run_somewhere) return false;  // the other hosts are still worse than this one
  for (const auto& [each, ignored] : std::exchange(entry.set_aside, {})) excluded.remove(each);
  entry.may_move = false;
  return false;
}

// Not before the program has run on another host: a misspelt name is no host's fault.
void Runs::review_hosts_set_aside(Entry& entry) {
  if (!entry.has_run_somewhere) return;
  for (auto& [host, aside] : entry.set_aside) {
    if (aside.until <= root_.context.now) {
      aside.until = kNever;
      entry.spec.wanted.excluded.remove(host);
    }
    if (aside.problem.empty()) continue;
    const std::string message =
        fmt::format("{} is set aside, because the program cannot start there\n{}",
                    root_.context.name_of(host), std::exchange(aside.problem, ""));
    root_.viewers.tell_all(entry.number(), wire::Notice{entry.number(), message, entry.number()});
  }
}

void Runs::on_deadline() {
  while (const auto due = host_waits_.take_due(root_.context.now))
    on_host_wait(runs_.at(due->first), due->second);
  while (const auto main = last_looks_.take_due(root_.context.now)) {
    Entry& entry = runs_.at(root_.attempts.find(*main)->run);
    if (entry.looks_left > 0)
      root_.examiner.look_ahead(*main, entry.run.running().at(*main).deadline - root_.context.now);
  }
  while (const auto due = deadlines_.take_due(root_.context.now)) {
    Entry& entry = runs_.at(due->first);
    const auto& running = entry.run.running();
    const JobNumber main =
        due->second != 0 || running.empty() ? due->second : running.begin()->first;
    if (root_.attempts.find(main) == nullptr || entry.looks_left == 0 || entry.run.is_stopped()) {
      time_out(due->first, main);
    } else {
      --entry.looks_left;
      root_.examiner.send_evidence(main, [this, run = due->first, main] { time_out(run, main); });
    }
  }
}

void Runs::time_out(JobNumber number, JobNumber main) {
  if (!runs_.contains(number)) return;
  Entry& entry = runs_.at(number);
  const wire::Cause cause{.kind = wire::CauseKind::timeout,
                          .status = wire::kTimeoutStatus,
                          .limit = entry.timeout,
                          .was_queued = main == 0 && entry.spec.queues};
  if (entry.is_array()) {
    root_.attempts.end(main, cause, SIGTERM, false);
  } else {
    stop(entry, cause, SIGTERM);
  }
}

void Runs::finish(Entry& entry) {
  const JobNumber number = entry.number();
  wire::RunEnded ended = entry.run.outcome(root_.context.epoch + root_.context.now);
  if (!root_.viewers.is_open(number)) {  // it was stopped in the queue
    open_channel(entry);
    root_.viewers.tell_all(number, wire::RunStopped{number, ended.run.job.cause});
  }
  ClientId reader = root_.viewers.reader_of(number);
  const std::uint64_t lost_bytes = root_.viewers.close(number);
  if (reader == kNoClient && entry.is_detached()) {
    const bool had_files = entry.spec.report_ranks || !entry.output_directory.empty();
    add_recorders_loss(ended.run.job.cause, lost_bytes, had_files);
    reader = root_.records.recorder_on(wire::host_of_client(entry.submission.client));
    root_.viewers.send_event(
        reader, wire::RecordRun{wire::RecordRun::Step::conclude, ended.run, entry.instructions});
  }
  root_.records.add(std::move(ended), reader);
  erase(entry);
}

void Runs::erase(Entry& entry) {
  const JobNumber number = entry.number();
  entry.warm_hosts.cool_down(root_.context, number);
  variables_.release(entry.environment);
  bytes_ -= entry.bytes;
  root_.shipments.release(entry.spec.shipment.id);
  output_directories_.erase(entry.output_directory);
  unconfirmed_.erase(number);
  deadlines_.cancel({number, 0});
  runs_.erase(number);
}

void Runs::describe(std::string_view wanted, wire::TreeState& state) const {
  const JobNumber by_id = run_of(wire::job_number(root_.context.tree_id, wanted));
  if (by_id != 0) return describe(runs_.at(by_id), queue_.count_ahead_of(by_id), state);
  std::map<JobNumber, std::uint32_t> ahead;
  for (const auto& [turn, number] : queue_.order()) ahead.emplace(number, ahead.size());
  const std::set<JobNumber> named = root_.attempts.runs_with_job_named(wanted);
  for (const auto& [number, entry] : runs_) {
    if (entry.run.as_submitted().answers_to(wanted) || named.contains(number))
      describe(entry, ahead[number], state);
  }
}

void Runs::describe(const Entry& entry, std::uint32_t runs_ahead, wire::TreeState& state) const {
  wire::JobSummary& whole = state.runs.emplace_back(entry.run.summary()).job;
  whole.runs_ahead = runs_ahead;
  for (const auto& [main, each] : entry.run.running()) {
    std::vector<wire::JobSummary> jobs = root_.attempts.describe(main);
    if (!entry.is_array()) {
      whole.state = jobs.front().state;
      whole.cause = jobs.front().cause;
    }
    std::ranges::move(jobs, std::back_inserter(state.jobs));
  }
}

}  // namespace convene::core
