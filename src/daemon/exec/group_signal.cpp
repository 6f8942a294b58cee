#include "daemon/exec/group_signal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "common/base/text.h"
#include "common/os/fd.h"
#include "daemon/exec/orphans.h"

namespace convene::exec {
namespace {

bool is_tee_behind_pipe(pid_t pid) {
  return read_file(fmt::format("/proc/{}/comm", pid)) == "tee\n" && input_pipe_of(pid);
}

// Only a group with a tee is signalled member by member, since that misses one that is just made.
void terminate_all_but_tee(const std::set<pid_t>& groups) {
  std::map<pid_t, std::vector<pid_t>> others_of;
  std::set<pid_t> with_tee;
  for (const std::string& entry : list_directory("/proc")) {
    const auto pid = parse_number<pid_t>(entry);
    const pid_t group = pid ? getpgid(*pid) : -1;
    if (!pid || !groups.contains(group)) continue;
    if (*pid != group && is_tee_behind_pipe(*pid)) {
      with_tee.insert(group);
    } else {
      others_of[group].push_back(*pid);
    }
  }
  for (const pid_t group : groups) {
    if (!with_tee.contains(group)) {
      killpg(group, SIGTERM);
      continue;
    }
    for (const pid_t pid : others_of[group]) kill(pid, SIGTERM);
  }
}

}  // namespace

void signal_groups(const std::set<pid_t>& groups, int signal) {
  if (signal == SIGTERM && !groups.empty()) return terminate_all_but_tee(groups);
  for (const pid_t group : groups) killpg(group, signal);
}

}  // namespace convene::exec
