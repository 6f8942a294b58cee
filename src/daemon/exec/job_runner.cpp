#include "daemon/exec/job_runner.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/log.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"
#include "daemon/core/causes.h"
#include "daemon/exec/group_signal.h"
#include "daemon/exec/python/warm_runs.h"
#include "daemon/exec/watch_library.h"

namespace convene::exec {
namespace {

constexpr Millis kPrecautionsDelay = 20;     // short jobs need none
constexpr Millis kLastStartPatience = 2000;  // once the job is ending

// The launcher holds at most one window for each host.
std::size_t output_window(const wire::JobSpec& spec) {
  const std::size_t senders =
      spec.placement.hosts().size() * std::size_t{std::max(spec.jobs_at_once, 1U)};
  return std::clamp(16 * limits::kMiB / senders, 16 * limits::kKiB, 2 * limits::kMiB);
}

}  // namespace

JobRunner::JobRunner(const Services& services, const core::Job& job)
    : services_(services),
      number_(job.number()),
      id_(wire::job_id(services_.host.tree_id, number_)),
      ranks_(job.local),
      grace_(job.spec.grace),
      keep_going_(job.spec.keep_going),
      has_readers_(
          job.spec.input == wire::InputMode::all ||
          (job.spec.input == wire::InputMode::one_rank && ranks_.contains(job.spec.input_rank))),
      is_watched_(job.spec.watch),
      unstarted_(ranks_),
      unexited_(ranks_.size()),
      output_(
          services_.loop, output_window(job.spec),
          [this, run = job.spec.run](Rank rank, wire::Stream stream, std::string_view data,
                                     bool last) {
            services_.core().tell_root(wire::Output{number_, run, services_.host.index, rank,
                                                    stream, last, Bytes::borrow(data)});
          },
          [this](Rank rank) { return input_.is_open_for(rank); }),
      input_(services_.loop,
             [this](std::uint64_t taken, bool closed) {
               services_.core().tell_root(
                   wire::InputTaken{number_, services_.host.index, taken, closed});
             }),
      copies_(services_, job),
      mpi_(services_, job),
      warm_(services_.warm_runs.for_job(job.spec)),
      kill_timer_(services_.loop,
                  [this] {
                    grace_has_run_out_ = true;
                    signal(SIGKILL, true);
                  }),
      start_timer_(services_.loop, [this] { give_up_on_unstarted(); }),
      precautions_timer_(services_.loop, [this] { take_precautions(); }),
      leftovers_(services_.loop, number_, services_.core().context().name_of(services_.host.index),
                 grace_, hooks_for_leftovers()) {}

Leftovers::Hooks JobRunner::hooks_for_leftovers() {
  return {.is_only_job = services_.has_one_job,
          .output_files = [this] { return output_.writers_files(); },
          .waits_for_reader = [this] { return output_.waits_for_reader(); },
          .notify_user =
              [this](std::string text) {
                services_.core().tell_root(wire::Notice{number_, std::move(text)});
              },
          .on_gone = [this] { on_all_gone(); }};
}

void JobRunner::start(const core::Job& job) {
  if (!job.spec.binding.needs_topology()) return prepare();
  wire::BindRequest request;
  request.policy = job.spec.binding;
  request.claim_path = cpu_claim_path_in(services_.host.run_directory, number_);
  request.env = users_environment(job.spec, job.spec.programs[job.spec.program_of(ranks_.front())],
                                  services_.host);
  binder_ =
      std::make_unique<Binder>(services_.loop, services_.children, std::move(request), ranks_,
                               [this](wire::BindResult result) { on_bound(std::move(result)); });
}

void JobRunner::on_bound(wire::BindResult result) {
  if (result.error.empty() && result.ranks.size() == ranks_.size()) {
    services_.core().on_ranks_bound(number_, std::move(result.ranks));
    return prepare();
  }
  fail_to_start(result.error);
}

void JobRunner::fail_to_start(std::string_view problem) {
  is_preparing_ = false;
  for (const Rank rank : ranks_) cannot_start(rank, wire::kOwnFailureStatus, problem);
}

void JobRunner::prepare() {
  const core::Job* job = services_.core().find_job(number_);
  if (job == nullptr) return start_ranks();
  if (copies_.are_missing()) {
    return copies_.fetch([this](const std::string& problem) {
      if (is_preparing_) problem.empty() ? prepare() : fail_to_start(problem);
    });
  }
  mpi_.prepare(*job, [this] {
    if (is_preparing_) start_ranks();
  });
}

void JobRunner::start_ranks() {
  if (services_.core().find_job(number_) == nullptr) return fail_to_start("the job has ended");
  is_preparing_ = false;
  const core::Job& job = *services_.core().find_job(number_);
  JobFacts facts = facts_of(job, services_);
  mpi_.describe(facts);
  facts.warm = warm_;
  const auto recipe = std::make_shared<const RankRecipe>(job, services_.host, facts);
  recipe_ = recipe;
  std::uint32_t local_rank = 0;
  for (const Rank rank : ranks_) {
    Children::Task start = [self = shared_from_this(), recipe, rank,
                            index = local_rank++](Starter& starter) mutable -> io::Callback {
      auto started = std::make_shared<StartedRank>();
      if (!self->cancelled_) *started = recipe->start(starter, rank, index);
      return [self = std::move(self), rank, started] { self->on_started(rank, *started); };
    };
    services_.children.submit(std::move(start), this);
  }
}

void JobRunner::on_started(Rank rank, StartedRank& started) {
  if (warm_) services_.warm_runs.report(*warm_);
  const auto& [pid, status, problem] = started.result;
  if (!unstarted_.contains(rank)) {  // it has been given up
    if (pid != 0) killpg(pid, SIGKILL);
    return;
  }
  if (pid == 0 && status == 0) return never_ran(rank, wire::kOwnFailureStatus);  // cancelled
  if (pid == 0) return cannot_start(rank, status, problem);
  log(LogLevel::debug, "job {}: rank {} is process {}", id_, rank, pid);
  processes_[rank] = {pid, started.started_at};
  groups_.insert(pid);
  mpi_.on_rank_started(rank, pid);
  services_.core().on_rank_started({number_, rank}, pid);
  output_.add(rank, wire::Stream::out, std::move(started.output));
  output_.add(rank, wire::Stream::err, std::move(started.errors));
  if (started.input) {
    leftovers_.note_input(started.input);
    input_.add(rank, std::move(started.input));
  }
  services_.serve_pmi({number_, rank}, std::move(started.pmi));
  account_for_start(rank);
  services_.children.watch(
      pid, [self = shared_from_this(), rank](const Exit& exit) { self->on_exit(rank, exit); });
  if (!processes_.contains(rank)) return;
  for (const int number : pending_signals_) killpg(pid, number);
}

// Said once for the host, not once for each rank.
void JobRunner::cannot_start(Rank rank, int status, std::string_view problem) {
  core::Node& node = services_.core();
  if (!std::exchange(has_complained_, true)) {
    const std::string& host = node.context().name_of(services_.host.index);
    node.on_trouble({wire::CauseKind::cannot_start, status,
                     fmt::format("cannot start rank {} on {}: {}", rank, host, problem), number_,
                     rank});
  }
  if (!keep_going_) cancelled_ = true;
  never_ran(rank, status);
}

void JobRunner::never_ran(Rank rank, int status) {
  account_for_start(rank);
  account_for_exit({.rank = rank, .code = status});
}

// A rank that hangs in its exec has nothing to save, so it gets no grace period.
void JobRunner::give_up_on_unstarted() {
  for (const Rank rank : RankSet(unstarted_)) never_ran(rank, wire::kOwnFailureStatus);
}

void JobRunner::account_for_start(Rank rank) {
  unstarted_.remove(rank);
  if (!unstarted_.empty()) return;
  services_.core().on_all_started(number_);
  if (has_readers_) input_.begin();
  precautions_timer_.start(kPrecautionsDelay);
}

void JobRunner::take_precautions() {
  oom_watch_.emplace();
  for (const pid_t group : groups_) {
    if (killpg(group, 0) == 0) lifelines_.emplace_back(group);
  }
}

void JobRunner::on_exit(Rank rank, const Exit& exit) {
  const auto entry = processes_.extract(rank);
  const Process& process = entry.mapped();
  services_.read_last_words({number_, rank});  // an abort has no reply to wait for
  // So that the user reads a rank's own complaint before convene's.
  if (!is_ending_ && (exit.code != 0 || exit.signal != 0)) {
    has_crash_ = true;
    output_.catch_up_with(rank);
  }
  LastWords words = last_words_of(rank, exit);
  input_.remove(rank);
  unlink(torch_error_file(services_.host.run_directory, id_, rank).c_str());
  leftovers_.on_rank_exit(process.pid, ending_signal_);
  // A wrapper script passes its program's SIGKILL on as a status.
  const bool was_killed = !is_ending_ && (exit.signal == SIGKILL || exit.code == 128 + SIGKILL);
  account_for_exit({.rank = rank,
                    .pid = process.pid,
                    .code = exit.code,
                    .signal = exit.signal,
                    .out_of_memory = was_killed && oom_watch_ && oom_watch_->claim_kill(),
                    .outlived_grace = grace_has_run_out_ && exit.signal == SIGKILL,
                    .wall_time = monotonic_millis() - process.started_at,
                    .cpu_time = exit.cpu_time,
                    .peak_kib = exit.peak_kib,
                    .last_words = std::move(words.quote),
                    .is_bystander = words.is_bystander});
}

LastWords JobRunner::last_words_of(Rank rank, const Exit& exit) {
  const std::string errors = output_.take_last_errors(rank);
  const std::string backtrace =
      is_watched_ ? take_watch_record(watch_record_prefix(services_.host.run_directory, id_), rank)
                  : "";
  if (is_ending_ || (exit.code == 0 && exit.signal == 0)) return {};
  return backtrace.empty() ? read_last_words(errors, exit.signal != 0) : LastWords{backtrace};
}

void JobRunner::account_for_exit(const wire::RankExit& exit) {
  log(LogLevel::debug, "job {}: rank {} {}", id_, exit.rank, exit.describe());
  services_.core().on_rank_exit(number_, exit);
  if (--unexited_ > 0) return;
  output_.on_ranks_gone();
  leftovers_.begin();
}

void JobRunner::signal(int number, bool ending) {
  if (ending) {
    cancelled_ = true;
    is_ending_ = true;
    if (warm_) warm_->cancel(number);
    const Millis now = monotonic_millis();
    kill_at_ = std::min(kill_at_, now + (number == SIGKILL ? 0 : grace_));
    leftovers_.on_ending(kill_at_);
    ending_signal_ = number != 0 ? number : SIGTERM;  // 0: Slurm has sent that
    if (number != SIGKILL) kill_timer_.start(kill_at_ - now);
    if (is_preparing_) {
      binder_.reset();
      is_preparing_ = false;
      give_up_on_unstarted();
    }
    if (!unstarted_.empty() && !start_timer_.is_pending()) start_timer_.start(kLastStartPatience);
  }
  std::vector<pid_t> living;
  living.reserve(processes_.size());
  for (const auto& [rank, process] : processes_) living.push_back(process.pid);
  if (ending) mpi_.before_ending(living);
  const auto send = [&](int each) {
    signal_groups({living.begin(), living.end()}, each);
    if (!unstarted_.empty() && pending_signals_.size() < NSIG) pending_signals_.push_back(each);
  };
  if (number != 0) send(number);
  if (ending && number != SIGKILL) send(SIGCONT);  // a stopped rank could not handle it
}

void JobRunner::on_all_gone() {
  kill_timer_.cancel();
  services_.hang_up(number_);
  if (has_crash_) MpiSegments::remove_abandoned_since(began_at_);
  if (oom_watch_) MpiSegments::remove_openmp_files_since(began_at_);  // not for the shortest jobs
  mpi_.finish([this] { output_.drain([this] { copies_.report_results([this] { finish(); }); }); });
}

void JobRunner::finish() {
  binder_.reset();  // only now may another job have its CPUs and GPUs
  services_.core().on_all_done(number_, mpi_.diagnosis());
  services_.on_finished(number_);
}

bool JobRunner::on_front_event(const core::FrontEvent& event) {
  if (event.kind == core::FrontEvent::Kind::message)
    return output_.insert(event.from.rank, event.text);
  mpi_.on_front_event(event);
  return true;
}

}  // namespace convene::exec
