#include "daemon/exec/orphans.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::exec {
namespace {

// Orphans go to the main thread, and so do the ranks that --preimport forks. Other ranks and
// subprocesses belong to the threads that started them.
bool main_thread_has_child(idtype_t which, pid_t pid, siginfo_t& exit) {
  exit = {};
  return waitid(which, pid, &exit, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0;
}

bool ends_by_itself(const std::string& name, const std::string& directory) {
  if (name != "ssh") return name == kWardenName || name == "convened" || name == "convene-ship";
  // To read the title of a process that is stuck in the kernel would block.
  if (read_file(directory + "/status").value_or("").find("State:\tD") != std::string::npos) {
    return true;
  }
  return read_file(directory + "/cmdline").value_or("").find("[mux]") != std::string::npos;
}

}  // namespace

std::vector<Orphan> find_orphans() {
  std::vector<Orphan> orphans;
  siginfo_t exit{};
  if (!main_thread_has_child(P_ALL, 0, exit)) return orphans;
  for (const std::string& entry : list_directory("/proc")) {
    const auto pid = parse_number<pid_t>(entry);
    if (!pid || !main_thread_has_child(P_PID, *pid, exit)) continue;
    const std::string directory = "/proc/" + entry;
    std::string name(trim(read_file(directory + "/comm").value_or("")));
    if (ends_by_itself(name, directory)) continue;
    orphans.push_back({*pid, getpgid(*pid), std::move(name), exit.si_pid != 0});
  }
  return orphans;
}

bool ignores_signal(pid_t pid, int signal) {
  constexpr std::string_view kField = "\nSigIgn:";
  const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const std::size_t field = status.find(kField);
  if (field == std::string::npos) return false;
  return (strtoull(&status[field + kField.size()], nullptr, 16) >> (signal - 1) & 1) != 0;
}

// To stat the descriptor would block if it were a file on a dead server.
std::optional<ino_t> input_pipe_of(pid_t pid) {
  constexpr std::string_view kPrefix = "pipe:[";
  char name[64];
  const ssize_t size = readlink(fmt::format("/proc/{}/fd/0", pid).c_str(), name, sizeof name);
  const std::string_view text(name, std::max<ssize_t>(size, 0));
  if (!text.starts_with(kPrefix)) return std::nullopt;
  return parse_number<ino_t>(text.substr(kPrefix.size(), text.size() - kPrefix.size() - 1));
}

bool input_pipe_has_ended(pid_t pid) {
  const Fd pipe(open(fmt::format("/proc/{}/fd/0", pid).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  pollfd state{pipe.get(), 0, 0};
  return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
}

}  // namespace convene::exec
