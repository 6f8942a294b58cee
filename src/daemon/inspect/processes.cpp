#include "daemon/inspect/processes.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::inspect {
namespace {

wire::Activity activity_of(const std::vector<Process>& family) {
  const auto any_is = [&](std::string_view states) {
    return std::any_of(family.begin(), family.end(), [&](const Process& process) {
      return states.find(process.state) != std::string_view::npos;
    });
  };
  if (any_is("Tt")) return wire::Activity::stopped;
  if (any_is("R")) return wire::Activity::running;
  return any_is("D") ? wire::Activity::blocked : wire::Activity::sleeping;
}

bool has_parallel_library(const Process& process) {
  const std::string maps = read_file(fmt::format("/proc/{}/maps", process.pid)).value_or("");
  for (const char* library : {"/libmpi", "/libpmi", "/libconvene"}) {
    if (maps.find(library) != std::string::npos) return true;
  }
  return false;
}

}  // namespace

std::optional<Process> parse_stat(std::string_view text) {
  // The second field is the program's name, which may hold spaces and parentheses.
  const std::size_t name_end = text.rfind(") ");
  const auto pid = parse_number<pid_t>(text.substr(0, text.find(' ')));
  if (!pid || name_end == std::string_view::npos) return std::nullopt;
  const auto rest = split(text.substr(name_end + 2), ' ');
  if (rest.size() < 22 || rest[0].empty()) return std::nullopt;
  // Numbered as in proc(5).
  const auto field = [&](std::size_t number) {
    return parse_number<std::int64_t>(rest[number - 3]).value_or(0);
  };
  const std::int64_t ticks = field(14) + field(15) + field(16) + field(17);
  return Process{.pid = *pid,
                 .parent = static_cast<pid_t>(field(4)),
                 .state = rest[0][0],
                 .cpu_time = ticks * 1000 / sysconf(_SC_CLK_TCK),
                 .memory = static_cast<std::uint64_t>(field(24) * sysconf(_SC_PAGESIZE))};
}

Processes::Processes() {
  for (const std::string& name : list_directory("/proc")) {
    if (!parse_number<pid_t>(name)) continue;
    const auto process = parse_stat(read_file("/proc/" + name + "/stat").value_or(""));
    if (!process) continue;
    by_pid_.emplace(process->pid, *process);
    children_.emplace(process->parent, process->pid);
  }
}

std::vector<Process> Processes::family_of(pid_t pid) const {
  if (!by_pid_.contains(pid)) return {};
  std::vector<Process> family{by_pid_.at(pid)};
  // The bound matters if pids were reused while /proc was read.
  for (std::size_t next = 0; next < std::min(family.size(), by_pid_.size()); ++next) {
    auto [child, end] = children_.equal_range(family[next].pid);
    for (; child != end; ++child) family.push_back(by_pid_.at(child->second));
  }
  return family;
}

void Processes::measure(wire::RankReport& rank) const {
  const std::vector<Process> family = family_of(rank.pid);
  rank.activity = activity_of(family);
  for (const Process& process : family) {
    rank.cpu_time += process.cpu_time;
    rank.memory += process.memory;
  }
}

pid_t Processes::main_process_of(pid_t rank) const {
  const std::vector<Process> family = family_of(rank);
  if (family.size() < 2) return rank;
  auto chosen = std::find_if(family.begin(), family.end(), has_parallel_library);
  if (chosen == family.end()) {
    chosen = std::max_element(family.begin(), family.end(), [](const auto& one, const auto& other) {
      return one.memory < other.memory;
    });
  }
  return chosen->pid;
}

}  // namespace convene::inspect
