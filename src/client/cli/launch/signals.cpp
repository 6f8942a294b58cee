#include "client/cli/launch/signals.h"

#include <unistd.h>

#include <csignal>

#include "common/base/error.h"

namespace convene {
namespace {

// A process that stops itself wipes out a SIGCONT that has come just before, and then never wakes.
// But SIGCONT in turn wipes out every pending stop signal. So this one is left pending from before
// SIGTSTP is taken: if it is gone later, a SIGCONT has come.
constexpr int kWitness = SIGTTIN;

bool is_pending(int signal) {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, signal) == 1;
}

// A script's shell ignores SIGINT and SIGQUIT for every `command &`, to shield it from the
// keyboard. One sent with kill is still meant. SIGCONT continues even a process that ignores it.
bool is_ignored(const signalfd_siginfo& info) {
  const int signal = static_cast<int>(info.ssi_signo);
  if (signal == SIGCONT) return false;
  if ((signal == SIGINT || signal == SIGQUIT) && info.ssi_code == SI_USER) return false;
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

Fd watch(const sigset_t& signals) {
  Fd fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) fail_errno("cannot watch for signals");
  return fd;
}

std::optional<signalfd_siginfo> read_one(const Fd& fd) {
  signalfd_siginfo info{};
  if (read(fd.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return info;
}

}  // namespace

Signals::Signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal :
       {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCONT, SIGUSR1, SIGUSR2, SIGALRM, SIGURG}) {
    sigaddset(&signals, signal);
  }
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&signals, signal);
  all_but_stop_ = watch(signals);
  sigaddset(&signals, SIGTSTP);
  all_ = watch(signals);
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTIN, SIGCHLD}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

std::optional<signalfd_siginfo> Signals::take() {
  std::optional<signalfd_siginfo> info = take_any();
  while (info && is_ignored(*info)) info = take_any();
  return info;
}

std::optional<signalfd_siginfo> Signals::take_any() {
  if (auto info = read_one(all_but_stop_); info || !is_pending(SIGTSTP)) return info;
  raise(kWitness);
  if (auto info = read_one(all_)) return info;
  return signalfd_siginfo{.ssi_signo =
                              SIGCONT};  // it wiped out SIGTSTP, and the witness wiped it out
}

void Signals::stop_this_process() {
  raise(SIGTSTP);  // it is blocked, so from here on a SIGCONT cancels it
  if (!is_pending(kWitness)) raise(SIGCONT);
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace convene
