#include "client/cli/launch/follower.h"

#include <csignal>

#include "client/cli/jobs/history.h"
#include "client/cli/jobs/job_view.h"
#include "client/cli/launch/post_mortem.h"
#include "client/cli/launch/slurm_state.h"
#include "client/cli/state/why_report.h"
#include "client/display/console.h"
#include "common/base/listing.h"
#include "common/os/system.h"
#include "common/wire/launchers.h"

namespace convene {
namespace {

constexpr std::size_t kFailuresKept = 10;

// A job that was found stuck may have gone on, and failed for another reason much later.
Findings with_age(Findings findings) {
  constexpr Millis kFresh = 3000;
  const Millis age = monotonic_millis() - findings.found_at;
  if (age > kFresh)
    findings.summary += fmt::format("\nthis was {} before the end", format_duration(age));
  return findings;
}

}  // namespace

void Instructions::fields(wire::Fields& f) {
  f("label", output.label)("timestamps", output.timestamps)("merge_errors", output.merge_errors);
  f("directory", output.directory)("out_file", output.out_file)("err_file", output.err_file);
  f("tee", output.tee)("umask", output.umask)("report_path", report_path)("state_directory",
                                                                          state_directory);
  f("is_array", is_array)("keep_going", keep_going);
}

Follower::Follower(Instructions instructions)
    : instructions_(std::move(instructions)), output_(instructions_.output) {
  if (!instructions_.report_path.empty())
    report_.emplace(instructions_.report_path, instructions_.is_array, instructions_.output.umask);
}

void Follower::connect(Control& control, const wire::TreeState& tree, wire::RunSummary run) {
  control_ = &control;
  pool_ = tree.pool;
  is_slurm_step_ = wire::launcher_traits(tree.launcher).is_job_step && tree.pool.empty();
  for (const wire::HostSummary& host : tree.hosts) host_names_.push_back(host.name);
  output_.name_hosts(host_names_);
  ended_.run = std::move(run);
}

void Follower::on_submitted(const wire::Submitted& reply) {
  wire::JobSummary& job = ended_.run.job;
  job.number = job.run = reply.run;
  job.id = reply.id;
  if (reply.error.empty()) return;
  output_.say(reply.error);
  job.state = wire::JobState::ended;
  job.cause = wire::own_failure(reply.error);
}

void Follower::on_frame(const wire::Frame& frame) {
  switch (frame.header.kind) {
    case wire::Output::kKind:
      return on_output(frame.as<wire::Output>());
    case wire::JobPlaced::kKind:
      return on_placed(frame.as<wire::JobPlaced>());
    case wire::JobStarted::kKind:
      return output_.on_started(frame.as<wire::JobStarted>().job);
    case wire::RankExits::kKind: {
      const auto news = frame.as<wire::RankExits>();
      std::ranges::copy(news.exits, std::back_inserter(jobs_[news.job].exits));
      return;
    }
    case wire::Notice::kKind:
      return on_notice(frame.as<wire::Notice>());
    case wire::Evidence::kKind:
      return on_evidence(frame.as<wire::Evidence>());
    case wire::JobFailed::kKind:
      return on_failed(frame.as<wire::JobFailed>());
    case wire::RunStopped::kKind:
      return on_stopped(frame.as<wire::RunStopped>().cause);
    case wire::Lingering::kKind:
      return on_lingering(frame.as<wire::Lingering>());
    case wire::AttemptEnded::kKind:
      return on_attempt_ended(frame.as<wire::AttemptEnded>());
    case wire::RunEnded::kKind:
      return on_run_ended(frame.as<wire::RunEnded>());
    default:
      return;
  }
}

void Follower::advance() {
  for (wire::OutputTaken& credit : output_.advance()) {
    credit.run = run().job.number;
    if (control_ != nullptr) control_->send(credit);
  }
  if (const auto failure = output_.take_failure()) {
    fail_with(*failure);
    advance();
  }
}

void Follower::on_placed(const wire::JobPlaced& placed) {
  const wire::JobSummary& job = placed.job;
  if (!placed.names.empty()) {
    const HostSet hosts = job.placement.hosts();
    host_names_.resize(std::max<std::size_t>(host_names_.size(), hosts.back() + 1));
    for (const HostIndex host : hosts) host_names_[host] = placed.names.at(hosts.index_of(host));
    output_.name_hosts(host_names_);
  }
  output_.on_placed(job, job.index != wire::kNoIndex ? fmt::format("{}.", job.index) : "");
  jobs_[job.number].job = job;
}

void Follower::on_output(const wire::Output& output) {
  if (output.stream == wire::Stream::err && tells_of_lost_pmi_descriptor(output.data.view())) {
    jobs_[output.job].lost_pmi_descriptor.add(output.rank);
  }
  output_.add(output);
  if (!is_debuggers_prompt(output.data.view()) || instructions_.readers.contains(output.rank) ||
      std::exchange(has_told_of_breakpoint_, true))
    return;
  output_.say(
      fmt::format("rank {0} has reached breakpoint(), but gets no input\n"
                  "to reach it, run the job from a terminal with `--stdin {0}`",
                  output.rank));
}

void Follower::on_evidence(const wire::Evidence& evidence) {
  const wire::JobSummary& job = evidence.job;
  Findings& findings = findings_[job.index] = findings_of(evidence);
  findings.found_at = monotonic_millis();
  if (!evidence.is_notice) return;
  say_of(job.index,
         fmt::format(
             "the job has made no progress for {}; it goes on (--stall-after would end it)\n{}",
             format_duration(evidence.stalled_for), findings.text()));
}

// Slurm's signal to the ranks may be the first sign that it is ending the job.
void Follower::on_notice(const wire::Notice& notice) {
  if (is_slurm_step_ && !is_stopped() && stop_if_slurm_is_ending()) return;
  say_of(notice.index, notice.message);
}

// With what only this side knows: what a job was doing at its timeout, or that Slurm has ended it.
wire::Cause Follower::completed(wire::Cause cause, std::uint32_t index) const {
  if (ended_by_slurm_ && cause.is_failure()) return *stop_;
  if (cause.limit > 0 && findings_.contains(index)) cause.detail = findings_.at(index).summary;
  if (cause.kind == wire::CauseKind::abort && !instructions_.meaning_of_abort.empty()) {
    return {cause.kind, cause.status,
            cause.detail.empty() ? instructions_.meaning_of_abort : cause.detail};
  }
  return cause;
}

// The stacks are too long for a cause, which is also kept in reports and lists.
std::string Follower::explained(const wire::Cause& cause, std::uint32_t index) const {
  wire::Cause shown = completed(cause, index);
  if (!output_.error_file_of(cause).empty()) shown.last_words.clear();  // that file is quoted later
  const auto found = findings_.find(index);
  if (found == findings_.end() || cause.limit == 0) return shown.text();
  shown.detail = found->second.text();
  return shown.text();
}

void Follower::on_failed(const wire::JobFailed& failed) {
  const wire::Cause& cause = failed.cause;
  jobs_[failed.job].job.cause = cause;
  output_.on_failed(failed.job, cause, instructions_.keep_going);
  const bool may_be_slurms = is_slurm_step_ && !is_stopped() &&
                             (!instructions_.is_array || cause.status >= wire::kOwnFailureStatus);
  if (ended_by_slurm_ || (may_be_slurms && stop_if_slurm_is_ending())) return;
  if (cause.kind != wire::CauseKind::abort || instructions_.meaning_of_abort.empty()) {
    say_of(failed.index, explained(cause, failed.index));
  }
}

void Follower::on_stopped(const wire::Cause& cause) {
  for (const auto& [number, record] : jobs_)
    output_.on_failed(number, cause, instructions_.keep_going);
  has_timed_out_ = cause.kind == wire::CauseKind::timeout;
  if (is_stopped() || (is_slurm_step_ && stop_if_slurm_is_ending())) return;
  stop_ = completed(cause, wire::kNoIndex);
  output_.say(explained(cause, wire::kNoIndex));
}

std::string Follower::name_ranks(const wire::JobSummary& job, const RankSet& ranks) const {
  const auto name_of = [&](HostIndex host) { return host_names_.at(host); };
  return fmt::format("{}{} on {}", ranks.describe(),
                     job.number != job.main ? " of spawned job " + job.id : "",
                     name_some(job.placement.hosts_of(ranks), name_of));
}

void Follower::on_lingering(const wire::Lingering& news) {
  if (is_stopped() && std::exchange(has_told_of_lingering_, true)) return;
  const wire::JobSummary& job = jobs_[news.job].job;
  std::string message = fmt::format("waiting up to {} for {} to end", seconds_text(news.grace),
                                    name_ranks(job, news.ranks));
  const char* them = news.ranks.size() == 1 ? "it" : "them";
  if (run().detached) {
    message += fmt::format("; `convene kill -s KILL {}` ends {} at once", run().job.id, them);
  } else if (stop_ && stop_->status == 128 + SIGINT) {
    message += fmt::format("; a second Ctrl-C ends {} at once", them);
  }
  say_of(job.index, message);
}

void Follower::tell_of_killed_ranks(const AttemptRecord& record) {
  RankSet killed;
  for (const wire::RankExit& exit : record.exits) {
    if (exit.outlived_grace) killed.add(exit.rank);
  }
  if (killed.empty()) return;
  say_of(record.job.index,
         fmt::format("killed {}, which had not ended after {}; --grace allows more time",
                     name_ranks(record.job, killed), seconds_text(record.job.grace)));
}

void Follower::on_attempt_ended(wire::AttemptEnded ended) {
  const JobNumber main = ended.job.number;
  AttemptRecord attempt = std::move(jobs_[main]);
  attempt.job = std::move(ended.job);
  attempt.job.cause = completed(attempt.job.cause, attempt.job.index);
  if (auto found = findings_.extract(attempt.job.index))
    attempt.findings = with_age(std::move(found.mapped()));
  jobs_.erase(main);
  if (!instructions_.is_array) output_.release_held();
  tell_of_killed_ranks(attempt);
  for (auto spawned = jobs_.upper_bound(main); spawned != jobs_.end();) {
    if (spawned->second.job.main == main) tell_of_killed_ranks(spawned->second);
    spawned = spawned->second.job.main == main ? jobs_.erase(spawned) : std::next(spawned);
  }
  if (ended.sequel != wire::Sequel::move) conclude(std::move(attempt), ended.sequel);
  output_.forget(main);
}

void Follower::conclude(AttemptRecord attempt, wire::Sequel sequel) {
  const wire::JobSummary& job = attempt.job;
  const bool has_failed = job.cause.is_failure() && sequel != wire::Sequel::stopped;
  if (job.cause.is_failure()) say_of(job.index, explain_failure(attempt, host_names_));
  const bool is_the_run =
      job.number == job.run || (!instructions_.is_array && sequel != wire::Sequel::restart);
  if (has_failed && !is_the_run && failures_kept_++ < kFailuresKept) {
    failed_lines_ +=
        history_line_of_job(pool_, {job, attempt.exits, host_names_, &attempt.findings});
  }
  if (report_) report_->add(attempt, host_names_, sequel == wire::Sequel::restart);
  if (instructions_.is_array && sequel == wire::Sequel::none) {
    if (has_failed) ++ended_.run.array.failed;
    if (!has_failed) succeeded_.add(job.index);
  }
  if (has_failed_ && (shown_.job.cause.status != 0 || !has_failed)) return;
  has_failed_ = has_failed && sequel == wire::Sequel::none;
  if (has_failed_) first_failures_file_ = output_.error_file_of(job.cause);
  shown_ = std::move(attempt);
}

void Follower::on_run_ended(wire::RunEnded ended) {
  ended_ = std::move(ended);
  const std::uint32_t index = run().is_array() ? run().shown_index : wire::kNoIndex;
  if (!shown_.findings.kind.empty()) findings_[index] = shown_.findings;
  set_outcome(completed(run().job.cause, index));
}

void Follower::stop(const wire::Cause& cause, int signal) {
  if (!stop_) stop_ = cause;
  if (control_ != nullptr && !has_ended())
    control_->send(wire::End{run().job.number, *stop_, signal});
}

void Follower::fail_with(const wire::Cause& cause) {
  if (cause.status != 128 + SIGPIPE) output_.say(cause.text());
  if (!is_stopped()) stop(cause, SIGTERM);
}

bool Follower::stop_if_slurm_is_ending() {
  if (ended_by_slurm_) return true;
  const std::optional<wire::Cause> cause = ask_why_slurm_ends_job();
  if (!cause) return false;
  ended_by_slurm_ = true;
  const auto found = findings_.find(wire::kNoIndex);
  output_.say(cause->text() +
              (found != findings_.end() ? '\n' + with_age(found->second).text() : ""));
  stop(*cause, is_slurm_step_ ? 0 : SIGTERM);
  return true;
}

void Follower::abandon(const wire::Cause& cause, const IndexSet& indices) {
  disconnect();
  if (has_ended()) return;
  if (!stop_) stop_ = cause;
  wire::JobSummary& whole = ended_.run.job;
  whole.state = wire::JobState::ended;
  whole.ended_at = unix_millis();
  whole.cause = *stop_;
  for (auto& [number, attempt] : std::exchange(jobs_, {})) {
    if (attempt.job.main != number) continue;
    attempt.job.state = wire::JobState::ended;
    attempt.job.ended_at = whole.ended_at;
    if (!attempt.job.cause.is_failure()) attempt.job.cause = *stop_;
    attempt.findings = with_age(findings_[attempt.job.index]);
    if (!instructions_.is_array) whole.cause = attempt.job.cause;
    conclude(std::move(attempt), wire::Sequel::stopped);
  }
  whole.size = shown_.job.size;
  ended_.run.array.succeeded = succeeded_.size();
  ended_.unfinished = indices.minus(succeeded_);
}

std::string Follower::history_lines() const {
  if (run().job.id.empty()) return "";  // it was refused
  const wire::JobSummary& shown = shown_.job.id.empty() ? run().job : shown_.job;
  return failed_lines_ +
         history_line_of_run(run(), pool_, {shown, shown_.exits, host_names_, &shown_.findings});
}

bool Follower::wind_up() {
  if (phase_ == Phase::following) {
    output_.release_held();
    phase_ = Phase::draining;
  }
  advance();
  if (phase_ == Phase::draining && output_.is_drained()) {
    phase_ = Phase::saying_last_words;
    say_last_words();
    advance();
  }
  return phase_ == Phase::saying_last_words && output_.is_drained();
}

// Lost output, or an interrupt while the last of it was written, fails a job that has succeeded.
void Follower::say_last_words() {
  output_.finish();
  advance();
  const std::string loss = output_.describe_loss();
  if (!run().job.cause.is_failure() && stop_) set_outcome(*stop_);
  if (run().job.cause.status == 0 && !loss.empty()) set_outcome(wire::own_failure(loss));
  say_of(wire::kNoIndex, loss);
  if (!first_failures_file_.empty()) say_of(wire::kNoIndex, quote_last_lines(first_failures_file_));
  if (run().job.cause.status != 128 + SIGPIPE || !is_stopped())
    say_of(wire::kNoIndex, describe_unfinished(ended_));
  try {
    if (report_ && shown_.job.id.empty() && !run().is_array() && !run().job.id.empty())
      report_->add({run().job}, host_names_, false);
    if (report_) report_->write(run().job.cause);
  } catch (const Error& error) {
    output_.say(error.what());
    if (!run().job.cause.is_failure()) set_outcome(wire::own_failure(error.what()));
  }
}

void Follower::say_of(std::uint32_t index, const std::string& message) {
  if (message.empty()) return;
  if (index == wire::kNoIndex) return output_.say(message);
  if (told_of_.size() < kFailuresKept) told_of_.add(index);
  if (told_of_.contains(index)) output_.say(fmt::format("index {}: {}", index, message));
}

}  // namespace convene
