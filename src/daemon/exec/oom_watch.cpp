#include "daemon/exec/oom_watch.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::exec {
namespace {

// All three kinds of file have a line "oom_kill N".
std::optional<std::uint64_t> read_count(const std::string& path) {
  constexpr std::string_view kName = "oom_kill ";
  const std::string text = read_file(path).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(kName)) return parse_number<std::uint64_t>(line.substr(kName.size()));
  }
  return std::nullopt;
}

// Each line of /proc/self/cgroup is "ID:CONTROLLERS:PATH", with no controllers for version 2.
std::string find_counter() {
  const std::string cgroups = read_file("/proc/self/cgroup").value_or("");
  for (const std::string_view line : split(cgroups, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3 || !(fields[1].empty() || fields[1] == "memory")) continue;
    std::string_view group = line.substr(fields[0].size() + fields[1].size() + 2);
    for (;; group = group.substr(0, group.rfind('/'))) {
      std::string path = fields[1].empty()
                             ? fmt::format("/sys/fs/cgroup{}/memory.events", group)
                             : fmt::format("/sys/fs/cgroup/memory{}/memory.oom_control", group);
      if (read_count(path)) return path;
      if (!group.starts_with('/')) break;
    }
  }
  return "/proc/vmstat";
}

}  // namespace

OomWatch::OomWatch()
    : counter_(find_counter()), claimed_(read_count(counter_).value_or(UINT64_MAX)) {}

bool OomWatch::claim_kill() {
  if (read_count(counter_).value_or(0) <= claimed_) return false;
  ++claimed_;
  return true;
}

}  // namespace convene::exec
