#include "client/cli/tree/root_daemon.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "client/cli/tree/working_directory.h"
#include "common/base/error.h"
#include "common/os/run_directory.h"
#include "common/os/spawn.h"
#include "common/os/system.h"

namespace convene {

pid_t start_root_daemon(const Fd& control_socket, bool stays) {
  std::vector<std::string> words{path_of_program("convened"), "--root"};
  const std::string base = stays ? run_directory_base() : "/";
  if (!base.starts_with('/')) words.insert(words.end(), {"--tmpdir", absolute_path(base)});
  // A daemon that stays must keep no file system busy.
  if (stays) words.insert(words.end(), {"--chdir", "/"});
  const SpawnOptions options{{control_socket.get(), -1, stays ? -1 : STDERR_FILENO}, true};
  const pid_t daemon = spawn_program(words, current_environment(), options);
  if (daemon < 0) fail_errno(fmt::format("cannot start {} on {}", words[0], host_name()));
  return daemon;
}

void reap_root_daemon(pid_t daemon, Millis patience) {
  sigset_t ended, before;
  sigemptyset(&ended);
  sigaddset(&ended, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &ended, &before);
  const Deadline deadline(patience);
  while (waitpid(daemon, nullptr, WNOHANG) == 0 && !deadline.passed()) {
    constexpr timespec kSlice{0, 20'000'000};  // in case SIGCHLD is ignored
    sigtimedwait(&ended, nullptr, &kSlice);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace convene
