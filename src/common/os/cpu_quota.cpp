#include "common/os/cpu_quota.h"

#include <algorithm>
#include <vector>

#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr std::uint32_t kNoQuota = UINT32_MAX;

// A group without a quota has "max" or "-1" for its time.
std::uint32_t quota_of_group(const std::string& directory, bool is_version_2) {
  std::optional<std::string> text =
      read_file(directory + (is_version_2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
  if (!text) return kNoQuota;
  const std::vector<std::string_view> words = split(trim(*text), ' ');
  const auto time = parse_number<std::uint64_t>(words.front());
  if (!time || *time == 0) return kNoQuota;
  const auto period = parse_number<std::uint64_t>(
      is_version_2 ? words.back() : trim(read_file(directory + "/cpu.cfs_period_us").value_or("")));
  if (!period || *period == 0) return kNoQuota;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>((*time - 1) / *period + 1, kNoQuota));
}

// Every group above this one counts too. A container may have its own group mounted as the top, and
// still be told the whole path, so groups that cannot be found are passed over.
std::uint32_t quota_along(const std::string& top, std::string_view path, bool is_version_2) {
  std::uint32_t least = quota_of_group(top, is_version_2);
  for (; path.size() > 1 && path[0] == '/'; path = path.substr(0, path.rfind('/')))
    least = std::min(least, quota_of_group(top + std::string(path), is_version_2));
  return least;
}

}  // namespace

std::optional<std::uint32_t> cpu_quota_of(std::string_view groups, const std::string& mount) {
  std::uint32_t least = kNoQuota;
  for (const std::string_view line : split(groups, '\n')) {  // "4:cpu,cpuacct:/a/b" or "0::/a/b"
    const std::vector<std::string_view> parts = split(line, ':');
    if (parts.size() < 3) continue;
    const std::string_view path = line.substr(parts[0].size() + parts[1].size() + 2);
    if (parts[1].empty()) {
      least = std::min(least, quota_along(mount, path, true));
    } else if (std::ranges::count(split(parts[1], ','), "cpu") > 0) {
      least = std::min(least, quota_along(mount + "/cpu", path, false));
    }
  }
  return least != kNoQuota ? std::optional(least) : std::nullopt;
}

std::optional<std::uint32_t> cpu_quota() {
  return cpu_quota_of(read_file("/proc/self/cgroup").value_or(""), "/sys/fs/cgroup");
}

std::uint32_t cpu_allowance() {
  return std::min(usable_cpu_count(), cpu_quota().value_or(kNoQuota));
}

}  // namespace convene
