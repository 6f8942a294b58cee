#include "client/cli/launch/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "common/base/error.h"
#include "common/hosts/slurm.h"

namespace convene {
namespace {

// A script's shell ignores SIGINT and SIGQUIT for every `command &`, to shield it from the
// keyboard. One sent with kill is still meant.
bool is_ignored(const signalfd_siginfo& info) {
  const int signal = static_cast<int>(info.ssi_signo);
  if ((signal == SIGINT || signal == SIGQUIT) && info.ssi_code == SI_USER) return false;
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

Signals::Signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal :
       {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGUSR1, SIGUSR2, SIGALRM, SIGURG}) {
    sigaddset(&signals, signal);
  }
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&signals, signal);
  fd_.reset(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) fail_errno("cannot watch for signals");
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTIN, SIGCHLD}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

int Signals::take() {
  signalfd_siginfo info{};
  while (read(fd(), &info, sizeof info) == sizeof info) {
    from_slurm_ = is_from_slurm(info);
    if (!is_ignored(info)) return static_cast<int>(info.ssi_signo);
  }
  return 0;
}

bool ends_job(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

void stop_this_process() {
  sigset_t pending;
  sigpending(&pending);
  if (sigismember(&pending, SIGCONT) == 0) raise(SIGSTOP);
}

}  // namespace convene
