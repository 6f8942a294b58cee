#include "client/cli/launch/batch.h"

#include <csignal>

#include "client/cli/jobs/history.h"
#include "client/cli/launch/post_mortem.h"
#include "client/cli/launch/slurm_state.h"
#include "client/cli/state/explanation.h"
#include "client/display/console.h"
#include "common/os/system.h"

namespace convene {
namespace {

// Enough queued jobs that a slot never waits for the launcher.
constexpr std::size_t kQueuedJobs = 64;
constexpr std::size_t kJobsAtOnce = limits::kJobs / 2;
constexpr Millis kSendPatience = 1000;

Millis deadline_in(Millis timeout) {
  return timeout == kForever ? kForever : monotonic_millis() + timeout;
}

HostSet reading_hosts(const wire::JobSpec& spec, const Placement& placement) {
  if (spec.input == wire::InputMode::all) return placement.hosts();
  if (spec.input == wire::InputMode::none || spec.input_rank >= placement.size()) return {};
  return RankSet::only(placement.host_of(spec.input_rank));
}

// The root puts an abort's own message after the first colon.
std::string meaning_of(const wire::Cause& abort, const Leader& leader) {
  const std::size_t colon = abort.message.find(": ");
  return colon == std::string::npos ? leader.meaning_of_abort : abort.message.substr(colon + 2);
}

// A job must time out even if it cannot be explained. If the daemon is lost, the next wait says so.
std::string try_to_explain(Control& control, JobNumber job) try {
  return explain_job(control, job);
} catch (const Error& error) {
  return error.what();
}

}  // namespace

Batch::Batch(const RunOptions& options, Tree& tree, JobOutput& output, JobInput& input)
    : options_(options),
      tree_(tree),
      output_(output),
      input_(input),
      request_{options.job},
      unsubmitted_(options.array),
      scorecard_(options.array) {
  request_.spec.in_batch = is_array() || options.max_restarts > 0;
  // Where nobody waits at a terminal for this one job, its time in the queue does not count.
  if (!is_array())
    submit(std::nullopt, 0, options.detach ? kForever : deadline_in(options.timeout));
}

void Batch::submit(std::optional<std::uint32_t> index, std::uint32_t attempt, Millis deadline) {
  for (std::size_t i = 0; i < request_.spec.programs.size(); ++i) {
    std::vector<std::string>& env = request_.spec.programs[i].env;
    env = options_.job.programs[i].env;
    env.push_back(fmt::format("CONVENE_ATTEMPT={}", attempt));
    if (index) env.push_back(fmt::format("CONVENE_ARRAY_INDEX={}", *index));
  }
  request_.spec.attempt = attempt;
  request_.spec.max_restarts = options_.max_restarts;
  if (attempt == 0) request_.spec.first_attempt = 0;
  tree_.control->send(request_);
  unconfirmed_.push_back({index, attempt, deadline});
  ++queued_;
}

void Batch::submit_more() {
  while (!unsubmitted_.empty() && tree_.is_up && !is_suspended_ && queued_ < kQueuedJobs &&
         runs_.size() < kJobsAtOnce) {
    submit(unsubmitted_.front(), 0, kForever);
    unsubmitted_.remove(unsubmitted_.front());
  }
}

bool Batch::end_overdue_jobs() {
  const Millis first = deadline();
  if (first == kForever || monotonic_millis() < first) return false;
  for (auto& [number, run] : runs_) {
    if (run.deadline == first) time_out(run);
  }
  return true;
}

Millis Batch::deadline() const {
  Millis first = kForever;
  if (options_.timeout == kForever || is_stopped()) return first;
  for (const auto& [number, run] : runs_) first = earlier(first, run.deadline);
  return first;
}

void Batch::time_out(RunRecord& run) {
  run.deadline = kForever;
  wire::Cause cause{wire::CauseKind::timeout, wire::kTimeoutStatus,
                    fmt::format("the job timed out after {}", seconds_text(options_.timeout))};
  if (run.job.state == wire::JobState::queued) {
    cause.message += ", while it waited for free slots";
  } else if (scorecard_.may_tell_of(run)) {
    cause.message += '\n' + try_to_explain(*tree_.control, run.job.number);
  }
  if (is_array()) {
    tree_.control->send(wire::End{run.job.number, cause});
  } else {
    output_.say(cause.message);
    stop(cause, SIGTERM);
  }
}

void Batch::on_frame(const wire::Frame& frame) {
  switch (frame.header.kind) {
    case wire::Output::kKind:
      return on_output(frame.as<wire::Output>());
    case wire::InputTaken::kKind:
      return input_.on_taken(frame.as<wire::InputTaken>());
    case wire::TreeSpec::kKind:
      return on_tree_state(frame.as<wire::TreeState>());
    case wire::Submit::kKind:
      return on_submitted(frame.as<wire::Submitted>());
    case wire::JobPlaced::kKind:
      return on_placed(frame.as<wire::JobPlaced>().job);
    case wire::JobStarted::kKind:
      return output_.on_started(frame.as<wire::JobStarted>().job);
    case wire::RankExits::kKind:
      return on_exits(frame.as<wire::RankExits>());
    case wire::RunFailed::kKind:
      return on_failed(frame.as<wire::RunFailed>());
    case wire::RunEnded::kKind:
      return on_ended(frame.as<wire::RunEnded>().job);
    case wire::EndBatch::kKind:
      return on_killed(frame.as<wire::EndBatch>());
    case wire::Notice::kKind: {
      if (is_slurm_step() && stop_if_slurm_is_ending()) return;
      const auto notice = frame.as<wire::Notice>();
      const RunRecord* run = find(notice.run);
      return run != nullptr ? say_of(*run, notice.message) : output_.say(notice.message);
    }
    default:
      return;
  }
}

// A single job hears of a host that cannot be started as its own failure.
void Batch::on_tree_state(const wire::TreeState& state) {
  tree_.is_up = !state.cause.is_failure();
  if (tree_.is_up || !is_array() || is_stopped()) return;
  output_.say(state.cause.message);
  stop(state.cause, SIGTERM);
}

void Batch::on_submitted(const wire::Submitted& reply) {
  if (unconfirmed_.empty()) return;
  RunRecord run = std::move(unconfirmed_.front());
  unconfirmed_.pop_front();
  if (!reply.error.empty()) {
    --queued_;
    unsubmitted_ = {};
    if (!std::exchange(was_refused_, true)) output_.say(reply.error);
    if (!first_failure_.is_failure()) first_failure_ = wire::own_failure(reply.error);
    return;
  }
  if (first_id_.empty()) first_id_ = reply.id;
  run.job = {.number = reply.run, .run = reply.run, .id = reply.id, .name = options_.job.name};
  runs_[reply.run] = std::move(run);
}

void Batch::on_placed(const wire::JobSummary& job) {
  RunRecord* run = find(job.run);
  if (run == nullptr) return;
  output_.on_placed(job, run->index ? fmt::format("{}.", *run->index) : "");
  if (job.number != job.run) return;
  --queued_;
  run->job = job;
  if (started_at_ == 0) started_at_ = job.started_at;
  if (run->deadline == kForever) run->deadline = deadline_in(options_.timeout);
  input_.begin(job.number, reading_hosts(options_.job, job.placement));
  for (const int number : std::exchange(early_signals_, {})) signal(number);
}

void Batch::on_output(const wire::Output& output) {
  RunRecord* run = find(output.run);
  if (run == nullptr) return;
  if (output.stream == wire::Stream::err && output.job == output.run &&
      tells_of_lost_pmi_descriptor(output.data.view())) {
    run->lost_pmi_descriptor.add(output.rank);
  }
  output_.add(output);
}

void Batch::on_exits(const wire::RankExits& news) {
  RunRecord* run = find(news.job);
  if (run != nullptr) run->exits.insert(run->exits.end(), news.exits.begin(), news.exits.end());
}

void Batch::on_failed(const wire::RunFailed& failed) {
  RunRecord* run = find(failed.run);
  if (run == nullptr) return;
  run->job.cause = failed.cause;
  output_.on_failed(failed.run, failed.cause, options_.job.keep_going);
  const bool may_be_slurms = is_slurm_step() && !is_stopped() &&
                             (!is_array() || failed.cause.status >= wire::kOwnFailureStatus);
  if (ended_by_slurm_ || (may_be_slurms && stop_if_slurm_is_ending())) return;
  if (!is_leaders_abort(failed.cause) && !is_stopped_by(failed.cause))
    say_of(*run, failed.cause.message);
}

void Batch::on_killed(const wire::EndBatch& order) {
  if (!is_stopped()) output_.say(order.cause.message);
  stop(order.cause, order.signal);
}

void Batch::on_ended(const wire::JobSummary& job) {
  if (!runs_.contains(job.run)) return;
  RunRecord run = std::move(runs_.extract(job.run).mapped());
  if (run.job.state == wire::JobState::queued) --queued_;
  run.job = job;
  if (ended_by_slurm_ && job.cause.is_failure()) run.job.cause = *stop_;
  if (is_leaders_abort(run.job.cause))
    run.job.cause.message = meaning_of(run.job.cause, *options_.leader);
  input_.end();
  if (!is_array()) output_.release_held();
  if (job.cause.is_failure()) say_of(run, explain_failure(run, tree_.host_names));
  record(run);
  may_restart(run) ? restart(run) : conclude(run);
  output_.forget(job.run);
}

void Batch::conclude(const RunRecord& run) {
  const wire::Cause& cause = run.job.cause;
  if (!is_stopped_by(cause)) scorecard_.add(run);
  if (cause.is_failure() && !first_failure_.is_failure()) {
    first_failure_ = cause;
    first_failures_file_ = output_.error_file_of(cause);
  }
  if (on_job_ended) on_job_ended(run);
}

// Only what may go better the next time, and that nobody asked for.
bool Batch::may_restart(const RunRecord& run) const {
  const wire::Cause& cause = run.job.cause;
  return run.attempt < options_.max_restarts && !is_stopped() && cause.status != 0 &&
         (cause.kind == wire::CauseKind::rank_failed || cause.kind == wire::CauseKind::abort ||
          cause.kind == wire::CauseKind::rank_left || cause.kind == wire::CauseKind::host_lost);
}

void Batch::restart(const RunRecord& run) {
  say_of(run, fmt::format("starting the job again (restart {} of {})", run.attempt + 1,
                          options_.max_restarts));
  if (run.job.cause.kind == wire::CauseKind::host_lost && tree_.own && !is_array()) {
    announce_end(run.job.cause);
    tree_.control->close_tree();
    tree_ = Tree::start(*tree_.own);
  }
  request_.spec.first_attempt =
      is_array() ? run.job.number
                 : wire::job_number(first_id_.substr(0, first_id_.find('.')), first_id_);
  submit(run.index, run.attempt + 1, run.deadline);
}

void Batch::signal(int number) {
  // The root holds these for jobs that have yet to start, which a stopped launcher could not.
  if (number == SIGSTOP || number == SIGCONT) {
    is_suspended_ = number == SIGSTOP;
    tree_.control->send(wire::Signal{.signal = number});
    return;
  }
  if (runs_.empty() && !unconfirmed_.empty()) early_signals_.push_back(number);
  for (const auto& [run, record] : runs_) tree_.control->send(wire::Signal{run, number});
}

void Batch::stop(const wire::Cause& cause, int signal) {
  if (!stop_) stop_ = cause;
  unsubmitted_ = {};
  input_.end();
  if (runs_.empty() && unconfirmed_.empty()) return;
  // All at once, or one that is not yet confirmed could start in the slots that another leaves.
  tree_.control->send(wire::End{0, *stop_, signal});
}

bool Batch::stop_if_slurm_is_ending() {
  if (ended_by_slurm_) return true;
  const std::optional<wire::Cause> cause = ask_why_slurm_ends_job();
  if (!cause) return false;
  ended_by_slurm_ = true;
  output_.say(cause->message);
  stop(*cause, is_slurm_step() ? 0 : SIGTERM);
  return true;
}

void Batch::abandon(const wire::Cause& cause) {
  if (!stop_) stop_ = cause;
  unsubmitted_ = {};
  unconfirmed_.clear();
  queued_ = 0;
  input_.end();
  for (auto& [number, run] : std::exchange(runs_, {})) {
    run.job.state = wire::JobState::ended;
    run.job.ended_at = unix_millis();
    if (!run.job.cause.is_failure()) run.job.cause = *stop_;
    record(run);
    conclude(run);
  }
}

void Batch::announce_end(const wire::Cause& outcome) try {
  if (!request_.spec.in_batch) return;
  tree_.control->send(wire::BatchEnded{outcome});
  tree_.control->flush_within(kSendPatience);
} catch (const DaemonLost&) {
  return;  // no job is left to fail by that
}

bool Batch::is_done() const {
  return unsubmitted_.empty() && unconfirmed_.empty() && runs_.empty();
}

wire::Cause Batch::outcome() const {
  return stop_ && (is_array() || !first_failure_.is_failure()) ? *stop_ : first_failure_;
}

std::vector<std::string> Batch::closing_messages() const {
  std::vector<std::string> messages;
  if (!first_failures_file_.empty()) messages.push_back(quote_last_lines(first_failures_file_));
  const bool is_quiet = outcome().status == 128 + SIGPIPE && is_stopped();
  if (!first_id_.empty() && !is_quiet) messages.push_back(scorecard_.describe_end());
  std::erase(messages, "");
  return messages;
}

Standing Batch::standing() const {
  const RunRecord& shown = runs_.empty() ? shown_at_end_ : runs_.begin()->second;
  const auto running = static_cast<std::uint32_t>(runs_.size() + unconfirmed_.size() - queued_);
  return {shown.job.id, shown.index.value_or(0), shown.attempt, started_at_,
          is_array() ? scorecard_.tally(running) : ArrayTally()};
}

void Batch::record(const RunRecord& run) {
  record_in_history(run.job, {options_.pool, is_array() ? first_id_ : "", run.index}, run.exits,
                    tree_.host_names);
  if (scorecard_.has_failure()) return;
  shown_at_end_ = {.index = run.index, .attempt = run.attempt, .job = {.id = run.job.id}};
}

void Batch::say_of(const RunRecord& run, const std::string& message) {
  if (message.empty() || !scorecard_.may_tell_of(run)) return;
  if (!run.index) return output_.say(message);
  scorecard_.mark_told_of(*run.index);
  output_.say(fmt::format("index {}: {}", *run.index, message));
}

RunRecord* Batch::find(JobNumber run) {
  const auto found = runs_.find(run);
  return found != runs_.end() ? &found->second : nullptr;
}

}  // namespace convene
