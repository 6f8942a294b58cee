#include "client/cli/tree/root_daemon.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "client/cli/tree/working_directory.h"
#include "common/base/error.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"

namespace convene {

pid_t start_root_daemon(const Fd& control_socket, bool stays) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, control_socket.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  std::vector<std::string> words{path_of_program("convened"), "--root"};
  if (stays) {
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    const std::string base = run_directory_base();
    if (!base.starts_with('/')) words.insert(words.end(), {"--tmpdir", absolute_path(base)});
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  pid_t daemon = 0;
  const int error = posix_spawn(&daemon, words[0].c_str(), &actions, &attributes,
                                c_strings(words).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start {} on {}: {}", words[0], host_name(), describe_errno(error));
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
