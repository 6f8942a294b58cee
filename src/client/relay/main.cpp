// convene-relay TMPDIR TREE PID: joins its standard streams to the socket of this host's daemon of
// a tree. A command on another host runs it through ssh or srun; see cli/tree/remote.h.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "common/base/text.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"
#include "common/wire/relay.h"

namespace convene {
namespace {

bool is_alive(pid_t pid) {
  return pid > 0 && kill(pid, 0) == 0;
}

// While the tree's process lives, its daemon will make a removed socket again within a second.
Fd connect_to_tree(const std::string& tree, pid_t pid) {
  constexpr Millis kPatience = 2000;
  constexpr int kPause = 50;
  for (const Deadline deadline(kPatience);; poll(nullptr, 0, kPause)) {
    for (const std::string& directory : list_run_directories()) {
      if (base_name(directory).find('-' + tree + '-') == std::string::npos) continue;
      if (Fd socket = connect_to_unix_socket(socket_path_in(directory))) return socket;
    }
    if (!is_alive(pid) || deadline.passed()) return {};
  }
}

// Either side's end is the end of both.
[[noreturn]] void copy_all(int from, int to) {
  char buffer[64 * 1024];
  for (ssize_t count = 0; (count = read(from, buffer, sizeof buffer)) > 0;) {
    if (!write_all(to, {buffer, static_cast<std::size_t>(count)})) break;
  }
  _exit(0);
}

}  // namespace
}  // namespace convene

int main(int argc, char** argv) {
  using namespace convene;
  if (argc != 4) return fputs("usage: convene-relay TMPDIR TREE PID\n", stderr), 2;
  setenv("CONVENE_TMPDIR", argv[1], 1);
  const pid_t pid = parse_number<pid_t>(argv[3]).value_or(0);
  const Fd socket = connect_to_tree(argv[2], pid);
  // As when each Slurm job has a /tmp of its own.
  if (!socket && is_alive(pid))
    return fputs("it runs, but this login cannot see its socket\n", stderr), 1;
  write_all(STDOUT_FILENO, socket ? wire::kRelayConnected : wire::kRelayFoundNothing);
  if (!socket) return 0;
  std::thread(copy_all, STDIN_FILENO, socket.get()).detach();
  copy_all(socket.get(), STDOUT_FILENO);
}
