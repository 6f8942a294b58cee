#include "daemon/inspect/processes.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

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

// From a file of /proc whose lines are "name: number".
std::uint64_t number_after(const std::string& text, std::string_view name) {
  const std::size_t at = text.find(name);
  return at != std::string::npos ? strtoull(&text[at + name.size()], nullptr, 10) : 0;
}

}  // namespace

std::optional<Process> read_thread(pid_t thread) {
  std::string text = read_file(fmt::format("/proc/{0}/task/{0}/stat", thread)).value_or("");
  return parse_stat(text);
}

std::uint64_t times_asleep(pid_t thread) {
  return number_after(read_file(fmt::format("/proc/{}/status", thread)).value_or(""),
                      "\nvoluntary_ctxt_switches:");
}

std::pair<std::uint64_t, std::uint64_t> bytes_moved_by(pid_t process) {
  const std::string text = read_file(fmt::format("/proc/{}/io", process)).value_or("");
  // The last has the pages that were changed through a mapping.
  return {number_after(text, "rchar:"),
          number_after(text, "wchar:") + number_after(text, "\nwrite_bytes:")};
}

std::uint64_t blocking_calls_of(pid_t thread) {
  const std::string text = read_file(fmt::format("/proc/{0}/task/{0}/io", thread)).value_or("");
  return times_asleep(thread) + number_after(text, "rchar:") + number_after(text, "wchar:");
}

bool is_stopped(const Process& process) {
  if (process.state != 't') return process.state == 'T';
  const std::string status = read_file(fmt::format("/proc/{}/status", process.pid)).value_or("");
  const auto tracer = read_file(fmt::format("/proc/{}/comm", number_after(status, "TracerPid:")));
  return tracer && !tracer->starts_with("convene-");
}

bool has_mapped(pid_t process, std::initializer_list<const char*> parts) {
  const std::string maps = read_file(fmt::format("/proc/{}/maps", process)).value_or("");
  return std::ranges::any_of(parts, [&](const char* part) { return maps.find(part) != maps.npos; });
}

std::string read_link(const std::string& path) {
  char target[PATH_MAX];
  return {target, static_cast<std::size_t>(
                      std::max<ssize_t>(readlink(path.c_str(), target, sizeof target), 0))};
}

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

pid_t Processes::parallel_process_of(pid_t rank) const {
  for (const Process& process : family_of(rank)) {
    if (has_mapped(process.pid, {"/libmpi", "/libpmi", "/libconvene.", "/libtorch"}))
      return process.pid;
  }
  return 0;
}

pid_t Processes::main_process_of(pid_t rank) const {
  const std::vector<Process> family = family_of(rank);
  if (family.size() < 2) return rank;
  const pid_t parallel = parallel_process_of(rank);
  if (parallel != 0) return parallel;
  // A shell only waits for what it has started.
  const auto weight = [](const Process& process) {
    return base_name(read_link(fmt::format("/proc/{}/exe", process.pid))).ends_with("sh")
               ? 0
               : process.memory;
  };
  return std::ranges::max(family, {}, weight).pid;
}

}  // namespace convene::inspect
