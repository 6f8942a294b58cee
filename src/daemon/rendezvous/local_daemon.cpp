#include "daemon/rendezvous/local_daemon.h"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/spawn.h"
#include "common/os/system.h"
#include "daemon/net/daemon_starter.h"

namespace convene::rendezvous {
namespace {

// Until the warden has forked the daemon, a signal to their group would miss the daemon.
constexpr Millis kTimeToFork = 300;

Fd watch_children() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  Fd fd(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd) fail_errno("cannot watch for signals");
  return fd;
}

}  // namespace

LocalDaemon::LocalDaemon(io::Loop& loop, std::function<void(std::string)> on_exit)
    : on_exit_(std::move(on_exit)),
      child_signals_(watch_children()),
      child_ended_(loop, child_signals_.get(), io::Watch::readable, [this] { reap(); }),
      stop_(loop, [this] { killpg(warden_, SIGTERM); }) {}

void LocalDaemon::start(const net::Bootstrap& bootstrap) {
  const Fd input = memory_file_of(bootstrap.to_line());
  errors_ = memory_file_of("");
  const int errors = getenv("CONVENE_LOG") != nullptr ? STDERR_FILENO : errors_.get();
  const std::vector<std::string> words = net::join_command();
  warden_ = spawn_program(words, current_environment(), {{input.get(), -1, errors}, true});
  if (warden_ < 0) fail_errno(fmt::format("cannot start {}", printable(words[0])));
  started_at_ = monotonic_millis();
}

void LocalDaemon::stop() {
  if (is_running())
    stop_.start(std::max<Millis>(started_at_ + kTimeToFork - monotonic_millis(), 0));
}

void LocalDaemon::reap() {
  signalfd_siginfo signal{};
  while (read(child_signals_.get(), &signal, sizeof signal) > 0) {
  }
  if (!is_running() || waitpid(warden_, nullptr, WNOHANG) != warden_) return;
  warden_ = 0;
  stop_.cancel();
  lseek(errors_.get(), 0, SEEK_SET);
  const std::string said = read_all(errors_.get(), limits::kMiB).value_or("");
  on_exit_(printable(split(trim(said), '\n').back()));
}

}  // namespace convene::rendezvous
