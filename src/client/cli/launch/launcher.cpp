#include "client/cli/launch/launcher.h"

#include <unistd.h>

#include <csignal>

#include "client/cli/jobs/history_files.h"
#include "client/cli/launch/rendezvous.h"
#include "client/cli/tree/state_directory.h"
#include "client/display/console.h"
#include "common/base/text.h"
#include "common/hosts/slurm.h"
#include "common/os/this_process.h"

namespace convene {
namespace {

constexpr Millis kStall = 1000;
constexpr Millis kStallCheck = 100;
// timeout(1) signals a command and then its group, and a hang-up comes from terminal and shell.
constexpr Millis kEcho = 250;
// After an interrupt, a root daemon that says nothing for this long is given up.
constexpr Millis kSilenceWhenEnding = 3000;
// A job that ends sooner is not worth looking at from another host.
constexpr Millis kRegistrationDelay = 100;

HostSet hosts_that_read(const wire::JobSpec& spec, const Placement& placement) {
  if (spec.input == wire::InputMode::all) return placement.hosts();
  if (spec.input == wire::InputMode::none || spec.input_rank >= placement.size()) return {};
  return HostSet::only(placement.host_of(spec.input_rank));
}

// Gives whether the lines are now in the history.
bool store(std::string lines) {
  if (lines.empty()) return true;
  const auto is_stored = std::make_shared<std::atomic<bool>>();
  do_unless_it_hangs([is_stored, directory = state_directory(), lines = std::move(lines)] {
    *is_stored = append_to_history_files(directory, lines);
  });
  return *is_stored;
}

}  // namespace

Launcher::Launcher(const wire::Submit& order, Tree tree, Follower& follower, Timing* timing)
    : order_(order),
      tree_(std::move(tree)),
      follower_(follower),
      timing_(timing),
      register_at_(tree_.own ? monotonic_millis() + kRegistrationDelay : kForever) {
  const std::vector<std::string>& command = order.spec.programs.front().argv;
  follower_.connect(
      *tree_.control, tree_.state,
      {.job = {.name = order.spec.shown_name(), .command = command, .submitted_at = unix_millis()},
       .array = {order.array.size()}});
}

int Launcher::run() {
  follow();
  if (timing_ != nullptr) timing_->mark("running");
  leave_tree();
  while (!follower_.wind_up()) wait();
  if (timing_ != nullptr) write_error(as_own_message(timing_->describe()));
  return follower_.run().job.cause.status;
}

void Launcher::follow() try {
  tree_.control->send(order_);
  if (tree_.copies != nullptr) hear_copies();
  for (;; wait()) {
    while (const auto frame = tree_.control->next()) on_frame(*frame);
    progress_.advance(follower_, *tree_.control);
    if (follower_.has_timed_out())
      follower_.output().limit_patience(std::max(order_.spec.grace, kStall));
    follower_.advance();
    if (follower_.has_ended()) return;
    if (!order_.array.empty()) store(follower_.take_failed_lines());
    if (register_at_ != kForever && monotonic_millis() >= register_at_) {
      const std::string& id = tree_.control->ident().tree;
      register_at_ = id.empty() ? monotonic_millis() + kRegistrationDelay : kForever;
      if (!id.empty())
        registration_.emplace(describe_own_tree(id, "", follower_.run().job.name, getpid()));
    }
  }
} catch (const DaemonLost& error) {
  connected_ = false;
  follower_.output().show_progress("");
  follower_.output().say(error.what());
  follower_.abandon(
      {wire::CauseKind::host_lost, wire::kOwnFailureStatus, error.what(), 0, kNoRank, host_name()},
      order_.array);
}

void Launcher::on_frame(const wire::Frame& frame) {
  if (frame.is<wire::Submit>()) follower_.on_submitted(frame.as<wire::Submitted>());
  follower_.on_frame(frame);
  progress_.on_frame(frame, !order_.array.empty());
  if (timing_ != nullptr) timing_->on_frame(frame);
  if (order_.spec.input == wire::InputMode::none) return;
  if (frame.is<wire::JobPlaced>()) {
    const wire::JobSummary job = frame.as<wire::JobPlaced>().job;
    if (job.number == job.main) reading_hosts_ = hosts_that_read(order_.spec, job.placement);
  } else if (frame.is<wire::JobStarted>() && !reading_hosts_.empty()) {
    // Not sooner, or a job that has to move to another host would lose input.
    input_.begin(frame.as<wire::JobStarted>().job, std::exchange(reading_hosts_, {}));
  } else if (frame.is<wire::InputTaken>()) {
    input_.on_taken(frame.as<wire::InputTaken>());
  } else if (frame.is<wire::AttemptEnded>() || frame.is<wire::RunStopped>()) {
    input_.end();
  }
}

// The run is stored before the root lets go of it, so that a command finds it in one or the other.
void Launcher::leave_tree() {
  input_.end();
  follower_.disconnect();
  const bool is_stored = store(follower_.history_lines());
  if (connected_ && !tree_.own)
    tree_.control->send(wire::Stored{.run = follower_.run().job.number, .kept = is_stored});
  tree_.control->flush();
  connected_ = false;
  registration_.reset();
  tree_.control->close_tree();
  if (timing_ != nullptr) timing_->mark("stopping the daemons");
}

void Launcher::wait() {
  JobOutput& output = follower_.output();
  std::vector<pollfd> waits{{signals_.fd(), POLLIN, 0},
                            input_.wait(),
                            {tree_.copies != nullptr ? tree_.copies->fd() : -1, POLLIN, 0}};
  output.add_waits(waits);
  if (connected_) {
    tree_.control->wait(waits, earlier(earlier(register_at_, progress_.deadline()),
                                       earlier(output.deadline(), input_.deadline())));
  } else {
    poll(waits.data(), waits.size(), output.deadline() == kForever ? -1 : kStallCheck);
  }
  if (waits[0].revents != 0) take_signals();
  if (waits[2].revents != 0) hear_copies();
  try {
    if (waits[1].revents != 0) input_.forward(*tree_.control);
  } catch (const Error& error) {
    follower_.fail_with(wire::own_failure(error.what()));
  }
}

void Launcher::take_signals() {
  while (const auto info = signals_.take()) {
    const auto signal = static_cast<int>(info->ssi_signo);
    if (is_from_slurm(*info)) {
      // Slurm suspends and resumes the ranks itself, and at the time limit sends SIGTERM twice.
      if (signal == SIGTSTP || signal == SIGCONT) continue;
      if (signal == SIGTERM && follower_.stop_if_slurm_is_ending()) continue;
    }
    if (ends_job(signal)) {
      interrupt(signal);
    } else if (tree_.copies == nullptr || !tree_.copies->is_echo(signal, 0)) {
      forward(signal);
    }
  }
}

void Launcher::hear_copies() {
  for (const wire::Frame& frame : tree_.copies->take_frames()) {
    if (frame.is<wire::rendezvous::Remark>())
      follower_.output().say(frame.as<wire::rendezvous::Remark>().text);
    if (frame.is<wire::rendezvous::Signalled>())
      on_signal_to_copy(frame.as<wire::rendezvous::Signalled>());
  }
}

// Every copy may get the same signal at once, so only a second one to the same copy kills.
void Launcher::on_signal_to_copy(const wire::rendezvous::Signalled& news) {
  if (!ends_job(news.signal)) {
    if (!tree_.copies->is_echo(news.signal, news.index)) forward(news.signal);
    return;
  }
  const wire::Cause cause{wire::CauseKind::interrupted, 128 + news.signal,
                          fmt::format("interrupted by {} to the copy with index {}",
                                      signal_name(news.signal), news.index)};
  const bool is_first = !std::exchange(is_ended_by_copy_, true) && interrupted_at_ == kForever;
  if (follower_.has_ended() || (!is_first && !news.insists)) return;
  input_.end();
  follower_.output().say(cause.detail +
                         (news.insists ? "; killing the ranks" : "; ending the job"));
  follower_.stop(cause, news.insists ? SIGKILL : news.signal);
}

void Launcher::interrupt(int signal) {
  const Millis now = monotonic_millis();
  const wire::Cause cause{wire::CauseKind::interrupted, 128 + signal,
                          "interrupted by " + signal_name(signal)};
  JobOutput& output = follower_.output();
  input_.end();
  if (interrupted_at_ == kForever) {
    interrupted_at_ = now;
    output.limit_patience(std::max(order_.spec.grace, kStall));
    tree_.control->limit_silence(kSilenceWhenEnding);
    output.say(cause.detail + (signal == SIGINT ? "; ending the job (Ctrl-C again kills it)"
                                                : "; ending the job"));
    if (!is_ended_by_copy_) follower_.stop(cause, signal);
  } else if (signal == SIGINT || now - interrupted_at_ > kEcho) {
    if (!has_killed_ && !follower_.has_ended()) output.say("interrupted again; killing the ranks");
    output.limit_patience(std::exchange(has_killed_, true) ? 0 : kStall);
    follower_.stop(cause, SIGKILL);
  }
}

// For Ctrl-Z the ranks get SIGSTOP, because the kernel drops SIGTSTP for a process group that no
// shell looks after. The SIGCONT that follows is forwarded like any other signal.
void Launcher::forward(int signal) {
  if (connected_) tree_.control->send(wire::Signal{.signal = signal == SIGTSTP ? SIGSTOP : signal});
  if (signal != SIGTSTP) return;
  if (connected_) tree_.control->flush_within(kStall);
  Signals::stop_this_process();
}

}  // namespace convene
