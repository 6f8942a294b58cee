#include "daemon/core/root/run.h"

namespace convene::core {
namespace {

// Only what may go better the next time, and that nobody asked for.
bool is_worth_a_restart(const wire::Cause& cause) {
  using enum wire::CauseKind;
  return cause.status != 0 &&
         (cause.kind == rank_failed || cause.kind == abort || cause.kind == rank_left ||
          cause.kind == host_lost || cause.kind == stalled);
}

}  // namespace

Run::Run(wire::RunSummary summary, const IndexSet& array, std::uint32_t max_restarts)
    : summary_(std::move(summary)),
      max_restarts_(max_restarts),
      unstarted_(array),
      unfinished_(array) {
  summary_.array.jobs = array.size();
  if (array.empty()) waiting_.emplace_back();
}

Run::Try& Run::begin(JobNumber number, std::uint32_t size, Millis time_of_day) {
  Try& next = running_[number];
  if (waiting_.empty()) {
    next.index = unstarted_.front();
    unstarted_.remove(next.index);
  } else {
    next = waiting_.front();
    waiting_.erase(waiting_.begin());
  }
  if (next.attempt == 0) next.first = number;
  if (!has_started()) summary_.job.started_at = time_of_day;
  summary_.job.size = size;
  return next;
}

wire::Sequel Run::sequel_of(const wire::JobSummary& job, bool was_stopped, Millis now) const {
  if (was_stopped) return wire::Sequel::stopped;
  const Try& ended = running_.at(job.number);
  const bool may_restart =
      ended.attempt < max_restarts_ && !ended.is_cancelled && !is_stopped() && now < ended.deadline;
  return may_restart && is_worth_a_restart(job.cause) ? wire::Sequel::restart : wire::Sequel::none;
}

void Run::conclude(const wire::JobSummary& job, wire::Sequel sequel, Failure failure) {
  Try ended = running_.extract(job.number).mapped();
  wire::Cause& first_failure = summary_.job.cause;
  if (first_failure.status == 0 && (job.cause.is_failure() || !first_failure.is_failure())) {
    summary_.shown = job.number;
    summary_.shown_index = ended.index;
    summary_.shown_attempt = ended.attempt;
  }
  if (sequel == wire::Sequel::restart) {
    ++ended.attempt;
    ended.failure = std::move(failure);
  }
  if (sequel == wire::Sequel::restart || sequel == wire::Sequel::move)
    return waiting_.push_back(ended);
  if (sequel == wire::Sequel::stopped) return;
  // An abort with code 0 must not hide a later failure.
  if (first_failure.status == 0 && job.cause.is_failure()) first_failure = job.cause;
  if (!summary_.is_array()) return;
  if (job.cause.is_failure()) {
    ++summary_.array.failed;
  } else {
    ++summary_.array.succeeded;
    unfinished_.remove(ended.index);
  }
}

bool Run::stop(const wire::Cause& cause) {
  if (is_stopped()) return false;
  stop_ = std::make_unique<wire::Cause>(cause);
  waiting_.clear();
  unstarted_ = {};
  return true;
}

wire::RunSummary Run::summary() const {
  wire::RunSummary summary = summary_;
  summary.job.state = is_stopped()                              ? wire::JobState::ending
                      : running_.empty() && !summary.is_array() ? wire::JobState::queued
                      : has_started()                           ? wire::JobState::running
                                                                : wire::JobState::queued;
  summary.job.cause = is_stopped() ? *stop_ : wire::Cause();
  if (running_.empty()) return summary;
  if (summary.is_array()) summary.array.running = static_cast<std::uint32_t>(running_.size());
  const auto& [number, oldest] = *running_.begin();
  summary.shown = number;
  summary.shown_index = oldest.index;
  summary.shown_attempt = oldest.attempt;
  return summary;
}

// A stopped array is incomplete, whatever else has failed in it.
wire::RunEnded Run::outcome(Millis time_of_day) const {
  wire::RunEnded ended{summary_, unfinished_};
  wire::JobSummary& job = ended.run.job;
  job.state = wire::JobState::ended;
  job.ended_at = time_of_day;
  if (is_stopped() && (summary_.is_array() || !job.cause.is_failure())) job.cause = *stop_;
  return ended;
}

}  // namespace convene::core
