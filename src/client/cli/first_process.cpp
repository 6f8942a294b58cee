#include "client/cli/first_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/base/error.h"
#include "common/os/this_process.h"

namespace convene {
namespace {

// A terminal signals the whole foreground group, so the command has had its own copy. A hang-up
// goes to the session's leader alone.
bool has_reached_command(const siginfo_t& signal) {
  return signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP;
}

[[noreturn]] void serve_as_init(pid_t command, const sigset_t& signals) {
  for (;;) {
    siginfo_t signal{};
    if (sigwaitinfo(&signals, &signal) < 0) continue;
    if (signal.si_signo != SIGCHLD && !has_reached_command(signal)) kill(command, signal.si_signo);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == command) _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
  }
}

}  // namespace

void leave_init_behind() {
  if (getpid() != 1) return;
  sigset_t all, before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  signal(SIGCHLD, SIG_DFL);
  const pid_t command = fork();
  if (command < 0) fail_errno("cannot make a process");
  if (command > 0) serve_as_init(command, all);
  sigprocmask(SIG_SETMASK, &before, nullptr);
  ends_its_container = true;
}

}  // namespace convene
