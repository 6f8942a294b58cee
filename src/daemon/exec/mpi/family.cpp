#include "daemon/exec/mpi/family.h"

#include <fmt/core.h>
#include <unistd.h>

#include <climits>

#include "common/base/text.h"
#include "common/os/fd.h"

namespace convene::exec {
namespace {

constexpr std::size_t kMostProcesses = 32;
constexpr std::size_t kLongestMaps = 1 << 20;

}  // namespace

std::vector<std::string> family_of(pid_t top) {
  std::vector<std::string> family{fmt::format("/proc/{}", top)};
  for (std::size_t i = 0; i < family.size(); ++i) {
    const std::string children =
        read_file(fmt::format("{}/task/{}/children", family[i], base_name(family[i]))).value_or("");
    for (const std::string_view child : split(children, ' ')) {
      if (child.empty() || family.size() == kMostProcesses) break;
      family.push_back(fmt::format("/proc/{}", child));
    }
  }
  return family;
}

std::vector<std::string> open_files(const std::string& process) {
  std::vector<std::string> paths;
  for (const std::string& fd : list_directory(process + "/fd")) {
    char path[PATH_MAX];
    const ssize_t size = readlink(fmt::format("{}/fd/{}", process, fd).c_str(), path, sizeof path);
    if (size > 0) paths.emplace_back(path, size);
  }
  return paths;
}

std::vector<std::string> mapped_files(const std::string& process) {
  std::vector<std::string> paths;
  const std::string maps = read_file(process + "/maps", kLongestMaps).value_or("");
  for (const std::string_view line : split(maps, '\n')) {
    const std::size_t start = line.find('/');
    if (start != std::string_view::npos) paths.emplace_back(line.substr(start));
  }
  return paths;
}

}  // namespace convene::exec
