#include "daemon/app/own_signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/hosts/slurm.h"
#include "common/os/system.h"

namespace convene::app {
namespace {

Fd open_signal_descriptor() {
  sigset_t all;
  sigfillset(&all);
  Fd fd(signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd) fail_errno("cannot watch for signals");
  return fd;
}

}  // namespace

OwnSignals::OwnSignals(io::Loop& loop, exec::Children& children, SlurmSignals& slurm, Hooks hooks)
    : children_(children),
      slurm_(slurm),
      hooks_(std::move(hooks)),
      signals_(open_signal_descriptor()),
      readable_(loop, signals_.get(), io::Watch::readable, [this] { read_some(); }) {}

// Other signals are ignored: a scheduler that sends one to the daemon sends it to the ranks too.
void OwnSignals::read_some() {
  signalfd_siginfo room[8];
  const ssize_t got = read(signals_.get(), room, sizeof room);
  const std::span signals(room, std::max<ssize_t>(got, 0) / sizeof room[0]);
  // Slurm ends a job with SIGCONT and then SIGTERM, but Linux hands over the lower number first.
  std::stable_partition(signals.begin(), signals.end(),
                        [](const auto& each) { return each.ssi_signo == SIGCONT; });
  for (const signalfd_siginfo& signal : signals) {
    const auto number = static_cast<int>(signal.ssi_signo);
    if (number == SIGCHLD) {
      children_.reap();
      children_.rest_if_busy(readable_);
    }
    if (is_from_slurm(signal)) {
      on_slurms_signal(number);
    } else if (number == SIGTERM || number == SIGHUP || number == SIGINT) {
      on_told_to_stop(number);
    }
  }
}

// The ranks have had it too. Unless Slurm is ending the job, what follows is up to them.
void OwnSignals::on_slurms_signal(int signal) {
  core::Node& node = hooks_.core();
  slurm_.on_signal(signal);
  const bool is_ending = slurm_.job_is_ending();
  for (const auto& [number, job] : node.context().jobs) {
    if (!hooks_.is_running_here(number)) continue;
    if (is_ending) {
      node.on_trouble(
          {wire::CauseKind::interrupted, 128 + SIGTERM, "Slurm is ending the job", number});
    } else if (signal != SIGCONT && number == job.spec.main && job.local.contains(0)) {
      node.tell_root(
          wire::Notice{number, fmt::format("Slurm sent {} to the ranks", signal_name(signal))});
    }
  }
  if (is_ending && !node.context().tree->pool.empty())  // even an idle one ends with its allocation
    node.on_trouble({wire::CauseKind::interrupted, 128 + SIGTERM, "Slurm is ending the job"});
}

void OwnSignals::on_told_to_stop(int signal) {
  core::Node& node = hooks_.core();
  const core::Context& context = node.context();
  const std::string message =
      fmt::format("the daemon on {} got {}", context.name_of(context.shape.self()),
                  signal == SIGHUP ? "SIGHUP, or its warden died" : signal_name(signal));
  log(LogLevel::info, "{}", message);
  if (context.shape.is_root()) {
    node.on_trouble({wire::CauseKind::host_lost, wire::kOwnFailureStatus, message});
    hooks_.carry_out_effects();  // the cause goes first
    return hooks_.core().on_client_frame({wire::kNoClient, wire::Close::kKind});
  }
  node.on_trouble({wire::CauseKind::host_lost, wire::kOwnFailureStatus, message});
  for (const auto& [number, job] : context.jobs) {
    node.on_trouble({wire::CauseKind::host_lost, wire::kOwnFailureStatus, message, number});
  }
  node.on_cut_off(SIGTERM);
  hooks_.depart();
}

}  // namespace convene::app
