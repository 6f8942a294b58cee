#include "client/cli/launch/launcher.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "client/cli/jobs/job_log.h"
#include "client/cli/jobs/job_view.h"
#include "client/cli/launch/report.h"
#include "client/display/console.h"
#include "common/base/text.h"
#include "common/hosts/slurm.h"

namespace convene {
namespace {

constexpr std::size_t kOutputBacklog = 4 * limits::kMiB;
constexpr Millis kStall = 1000;
constexpr Millis kStallCheck = 100;
// timeout(1) signals a command and then its group, and a hang-up comes from terminal and shell.
constexpr Millis kEcho = 250;
// After an interrupt, a root daemon that says nothing for this long is given up.
constexpr Millis kSilenceWhenEnding = 3000;

}  // namespace

Launcher::Launcher(const RunOptions& options, Tree tree, JobOutput& output, Report* report,
                   Timing& timing)
    : options_(options),
      tree_(std::move(tree)),
      report_(report),
      timing_(timing),
      output_(output),
      batch_(options, tree_, output_, input_),
      progress_(options) {
  output_.name_hosts(tree_.host_names);
  if (report == nullptr) return;
  batch_.on_job_ended = [this](const RunRecord& run) { report_->add(run, tree_.host_names); };
}

Launcher::~Launcher() = default;

int Launcher::run() {
  serve_jobs();
  timing_.mark("running");
  connected_ = false;
  tree_.control->close_tree();
  timing_.mark("stopping the daemons");

  output_.release_held();
  drain_output();
  output_.finish();
  advance_output();
  const std::string loss = output_.describe_loss();
  if (!loss.empty()) output_.say(loss);
  for (const std::string& message : batch_.closing_messages()) output_.say(message);
  try {
    if (report_ != nullptr) report_->write(batch_.outcome());
  } catch (const Error& error) {
    fail_with(wire::own_failure(error.what()));
  }
  if (options_.timing) output_.say(timing_.describe());
  drain_output();
  if (log_) log_->finish(batch_.standing(), batch_.outcome());
  const int status = batch_.outcome().status;
  return status == 0 && !loss.empty() ? wire::kOwnFailureStatus : status;
}

void Launcher::serve_jobs() try {
  for (;;) {
    take_frames();
    if (batch_.end_overdue_jobs()) continue;
    progress_.advance(batch_, tree_, output_);
    advance_output();
    if (output_.backlog() < kOutputBacklog) batch_.submit_more();
    if (batch_.is_done()) break;
    if (log_) log_->note(batch_.standing());
    wait();
  }
  batch_.announce_end(batch_.outcome());
} catch (const DaemonLost& error) {
  connected_ = false;
  output_.show_progress("");
  output_.say(error.what());
  batch_.abandon(
      {wire::CauseKind::host_lost, wire::kOwnFailureStatus, error.what(), 0, kNoRank, host_name()});
}

void Launcher::take_frames() {
  while (const auto frame = tree_.control->next()) {
    batch_.on_frame(*frame);
    progress_.on_frame(*frame);
    if (options_.timing) timing_.on_frame(*frame);
    if (options_.detach && !log_ && !batch_.first_id().empty() && !batch_.is_stopped()) detach();
  }
}

void Launcher::advance_output() {
  if (batch_.is_stopped() && batch_.outcome().kind == wire::CauseKind::timeout) {
    output_.limit_patience(std::max(options_.job.grace, kStall));
  }
  for (const wire::OutputTaken& credit : output_.advance()) {
    if (connected_) tree_.control->send(credit);
  }
  if (const auto failure = output_.take_failure()) {
    fail_with(*failure);
    advance_output();
  }
}

void Launcher::wait() {
  std::vector<pollfd> waits{{signals_.fd(), POLLIN, 0}, input_.wait()};
  output_.add_waits(waits);
  Millis deadline = earlier(earlier(batch_.deadline(), progress_.deadline()),
                            earlier(output_.deadline(), input_.deadline()));
  if (log_) deadline = earlier(deadline, log_->deadline());
  if (connected_) {
    tree_.control->wait(waits, deadline);
  } else {
    poll(waits.data(), waits.size(), deadline == kForever ? -1 : kStallCheck);
  }
  if (waits[0].revents != 0) take_signals();
  try {
    if (waits[1].revents != 0) input_.forward(*tree_.control);
  } catch (const Error& error) {
    fail_with(wire::own_failure(error.what()));
  }
}

void Launcher::drain_output() {
  for (advance_output(); !output_.is_drained(); advance_output()) wait();
}

void Launcher::take_signals() {
  while (const auto info = signals_.take()) {
    const auto signal = static_cast<int>(info->ssi_signo);
    if (is_from_slurm(*info)) {
      // Slurm suspends and resumes the ranks itself, and at the time limit sends SIGTERM twice.
      if (signal == SIGTSTP || signal == SIGCONT) continue;
      if (signal == SIGTERM && batch_.stop_if_slurm_is_ending()) continue;
    }
    if (ends_job(signal)) {
      interrupt(signal);
    } else if (signal == SIGTSTP) {
      suspend();
    } else {
      batch_.signal(signal);
    }
  }
}

void Launcher::interrupt(int signal) {
  const Millis now = monotonic_millis();
  const wire::Cause cause{wire::CauseKind::interrupted, 128 + signal,
                          "interrupted by " + signal_name(signal)};
  if (interrupted_at_ == kForever) {
    interrupted_at_ = now;
    output_.limit_patience(std::max(options_.job.grace, kStall));
    tree_.control->limit_silence(kSilenceWhenEnding);
    output_.say(cause.message + (signal == SIGINT ? "; ending the job (Ctrl-C again kills it)"
                                                  : "; ending the job"));
    batch_.stop(cause, signal);
  } else if (signal == SIGINT || now - interrupted_at_ > kEcho) {
    output_.limit_patience(std::exchange(has_killed_, true) ? 0 : kStall);
    batch_.stop(cause, SIGKILL);
  }
}

// The ranks get SIGSTOP, because the kernel drops SIGTSTP for a process group that no shell looks
// after. The SIGCONT that follows is forwarded like any other signal.
void Launcher::suspend() {
  batch_.signal(SIGSTOP);
  if (connected_) tree_.control->flush_within(kStall);
  Signals::stop_this_process();
}

void Launcher::fail_with(const wire::Cause& cause) {
  if (cause.status != 128 + SIGPIPE) output_.say(cause.message);
  if (!batch_.is_stopped()) batch_.stop(cause, SIGTERM);
}

// Nothing has been written yet, so there is no other thread.
void Launcher::detach() {
  const std::string name =
      display_name({.name = options_.job.name, .command = options_.job.programs[0].argv});
  log_ = std::make_unique<JobLog>(LoggedJob{batch_.first_id(), name, options_.pool, unix_millis(),
                                            !options_.array.empty(), batch_.standing()});
  const pid_t child = fork();
  if (child < 0) fail_errno("cannot detach the job");
  if (child > 0) {
    log_->name_launcher(child);
    _exit(write_all(STDOUT_FILENO, batch_.first_id() + '\n') ? 0 : wire::kOwnFailureStatus);
  }
  setsid();
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) dup2(nothing.get(), fd);
  output_.redirect(log_->make_sink());
}

}  // namespace convene
