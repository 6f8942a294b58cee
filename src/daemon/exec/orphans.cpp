#include "daemon/exec/orphans.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::exec {
namespace {

// Orphans go to the main thread, whereas ranks and subprocesses belong to the threads that started
// them.
bool main_thread_has_child(idtype_t which, pid_t pid) {
  siginfo_t ignored{};
  return waitid(which, pid, &ignored, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0;
}

std::string job_of(const std::string& directory) {
  constexpr std::string_view kPrefix = "CONVENE_JOB=";
  const std::string environment = read_file(directory + "/environ").value_or("");
  for (const std::string_view entry : split(environment, '\0')) {
    if (entry.starts_with(kPrefix)) return std::string(entry.substr(kPrefix.size()));
  }
  return {};
}

bool ends_by_itself(const std::string& directory) {
  const std::string name(trim(read_file(directory + "/comm").value_or("")));
  if (name != "ssh") return name == kWardenName || name == "convened";
  return read_file(directory + "/cmdline").value_or("").find("[mux]") != std::string::npos;
}

}  // namespace

std::vector<Orphan> find_orphans() {
  std::vector<Orphan> orphans;
  if (!main_thread_has_child(P_ALL, 0)) return orphans;
  for (const std::string& name : list_directory("/proc")) {
    const auto pid = parse_number<pid_t>(name);
    if (!pid || !main_thread_has_child(P_PID, *pid)) continue;
    const std::string directory = "/proc/" + name;
    if (!ends_by_itself(directory)) orphans.push_back({*pid, getpgid(*pid), job_of(directory)});
  }
  return orphans;
}

}  // namespace convene::exec
