#include "daemon/core/root/examiner.h"

#include <csignal>

#include "common/wire/state_messages.h"
#include "daemon/core/gatherings.h"

namespace convene::core {
namespace {

constexpr Millis kWaitsPatience = 1500;
constexpr Millis kShortWindow = 300;
constexpr Millis kPatienceAtTimeout = 3000;
constexpr Millis kShortestBetweenLooks = 200;
constexpr Millis kLongestBetweenLooks = 60000;

}  // namespace

Millis Examiner::Job::limit() const {
  return stall_notice > 0 && !is_notice_put_off && (stall_after == 0 || stall_notice < stall_after)
             ? stall_notice
             : stall_after;
}

void Examiner::watch(const wire::JobSpec& spec) {
  plan_look(spec.number, jobs_[spec.number] = {spec.stall_notice, spec.stall_after, context_.now});
}

void Examiner::forget(JobNumber main) {
  looks_due_.cancel(main);
  const auto entry = jobs_.extract(main);
  if (entry && entry.mapped().on_looked) entry.mapped().on_looked();
}

void Examiner::on_activity(JobNumber main) {
  const auto found = jobs_.find(main);
  if (found == jobs_.end()) return;
  found->second.active_at = context_.now;
  found->second.still_since = kNever;
  found->second.is_notice_put_off = false;
}

HostSet Examiner::hosts_of(JobNumber main) const {
  const wire::JobSummary* job = attempts_.find(main);
  if (job == nullptr) return {};
  return job->placement.hosts().minus(members_.lost()).minus(members_.starting());
}

void Examiner::look(JobNumber main, const wire::Look& how,
                    std::function<void(Job&, const Bytes&)> on_done) {
  polls_.ask(
      {std::string(wire::StacksReport::kTopic), main, Bytes(wire::encode(how)), hosts_of(main)},
      how.longest() + 2 * Gatherings::kSlack,
      [this, main, on_done = std::move(on_done)](const std::vector<wire::Answer>& answers) {
        const auto found = jobs_.find(main);
        if (found != jobs_.end())
          on_done(found->second, answers.empty() ? Bytes() : answers[0].body);
      });
}

void Examiner::look_ahead(JobNumber main, Millis time) {
  const auto found = jobs_.find(main);
  if (found == jobs_.end() || std::exchange(found->second.is_looking_ahead, true)) return;
  look(main, {std::max<Millis>(time, 0) * 4 / 5, kPatienceAtTimeout, /*is_asked=*/false},
       [](Job& job, const Bytes& stacks) {
         job.stacks = stacks;
         job.is_looking_ahead = false;
         if (job.on_looked) std::exchange(job.on_looked, nullptr)();
       });
}

void Examiner::send_evidence(JobNumber main, std::function<void()> on_sent) {
  const auto found = jobs_.find(main);
  if (found == jobs_.end()) return on_sent();
  Job& job = found->second;
  if (!job.is_looking_ahead) return send(main, {.stacks = job.stacks}, std::move(on_sent));
  job.on_looked = [this, main, earlier = std::move(job.on_looked), on_sent = std::move(on_sent)] {
    if (earlier) earlier();
    send_evidence(main, on_sent);
  };
}

void Examiner::examine_all() {
  for (const auto& [main, job] : jobs_) {
    look_ahead(main, kLead);
    send_evidence(main, [] {});
  }
}

void Examiner::send(JobNumber main, wire::Evidence evidence, std::function<void()> on_sent) {
  polls_.ask(
      {.topic = std::string(wire::RanksReport::kTopic), .job = main, .hosts = hosts_of(main)},
      kWaitsPatience,
      [this, main, evidence = std::move(evidence),
       on_sent = std::move(on_sent)](std::vector<wire::Answer> answers) mutable {
        if (const wire::JobSummary* job = attempts_.find(main)) {
          evidence.job = *job;
          evidence.tree = {.id = context_.tree_id, .hosts = members_.hosts()};
          evidence.tree.jobs = attempts_.describe(main);
          evidence.answers = std::move(answers);
          viewers_.tell_reader(job->run, evidence);
        }
        on_sent();
      });
}

// A job that is only to be reported is left alone until it has been quiet for its whole limit.
Millis Examiner::next_look_at(const Job& job) const {
  const Millis pause = std::clamp(job.limit() / 4, kShortestBetweenLooks, kLongestBetweenLooks);
  if (job.still_since != kNever)
    return std::min(context_.now + pause, job.still_since + job.limit());
  return job.active_at + (job.stall_after > 0 ? pause : job.limit());
}

void Examiner::plan_look(JobNumber main, const Job& job) {
  if (job.limit() > 0) looks_due_.set(main, next_look_at(job));
}

void Examiner::on_deadline() {
  while (const auto main = looks_due_.take_due(context_.now)) {
    Job& job = jobs_.at(*main);
    const wire::JobSummary* summary = attempts_.find(*main);
    // A rank may be waiting for a job that it has spawned, and a look covers one job alone.
    if (summary == nullptr || summary->state != wire::JobState::running ||
        attempts_.describe(*main).size() > 1)
      on_activity(*main);
    const bool was_active = job.still_since == kNever && next_look_at(job) > context_.now;
    was_active ? plan_look(*main, job) : look_for_stall(*main, job);
  }
}

// Only the look that may settle it is worth the Python frames.
void Examiner::look_for_stall(JobNumber main, Job& watched) {
  const Millis began_at = context_.now;
  const bool has_looked = watched.still_since != kNever;
  const bool is_last = has_looked && began_at >= watched.still_since + watched.limit();
  const wire::Look how{
      .window = kShortWindow, .is_asked = false, .with_python = is_last, .since_last = has_looked};
  look(main, how, [=, this](Job& job, const Bytes& stacks) {
    const auto report = wire::decode<wire::StacksReport>(stacks);
    if (job.active_at > began_at || !report.is_still() || report.hosts != hosts_of(main)) {
      on_activity(main);
    } else if (is_last) {
      job.stacks = stacks;
      on_stall(main, job, report);
    } else {
      job.still_since = std::min(job.still_since, began_at);
    }
    plan_look(main, job);
  });
}

// Ranks that all merely sleep may be a server that waits for work, which is not worth a word.
void Examiner::on_stall(JobNumber main, Job& job, const wire::StacksReport& report) {
  const Millis limit = job.limit();
  if (limit == job.stall_after) {
    job.stall_after = job.stall_notice = 0;
    return send(main, {.stacks = job.stacks, .stalled_for = limit}, [=, this] {
      attempts_.end(
          main, {.kind = wire::CauseKind::stalled, .status = wire::kTimeoutStatus, .limit = limit},
          SIGTERM, false);
    });
  }
  const auto has = [&](wire::Behaviour how) { return !report.ranks_that_are(how).empty(); };
  if (has(wire::Behaviour::held) || has(wire::Behaviour::polling) || has(wire::Behaviour::hung)) {
    job.stall_notice = 0;
    send(main, {.stacks = job.stacks, .stalled_for = limit, .is_notice = true}, [] {});
  } else if (job.stall_after > 0) {
    job.is_notice_put_off = true;
  } else {
    on_activity(main);
  }
}

}  // namespace convene::core
