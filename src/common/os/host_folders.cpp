#include "common/os/host_folders.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "common/os/system.h"

namespace convene {

std::string HostFolders::prefix() const {
  return fmt::format("{}-{}-", stem, host_name());
}

bool HostFolders::include(std::string_view name) const {
  const std::string start = prefix();
  return name.starts_with(start) && name.size() == start.size() + ending_length;
}

void HostFolders::visit_own(const std::string& place, const Visitor& visit) const {
  for (const std::string& name : list_directory(place)) {
    if (!include(name)) continue;
    const std::string path = fmt::format("{}/{}", place, name);
    const Fd folder = open_folder(AT_FDCWD, path);
    struct stat facts {};
    if (folder && fstat(folder.get(), &facts) == 0 && facts.st_uid == geteuid())
      visit(path, folder, facts);
  }
}

Fd open_folder(int parent, const std::string& name) {
  return Fd(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// The owner of "/" stands for root, which has another number inside a user namespace.
bool is_guarded(const std::string& place) {
  char resolved[PATH_MAX];
  struct stat top {};
  if (realpath(place.c_str(), resolved) == nullptr || stat("/", &top) != 0) return false;
  for (std::string path = resolved;; path.resize(path.rfind('/'))) {
    struct stat facts {};
    if (stat((path + '/').c_str(), &facts) != 0) return false;
    if (facts.st_uid != 0 && facts.st_uid != geteuid() && facts.st_uid != top.st_uid) return false;
    if ((facts.st_mode & (S_IWGRP | S_IWOTH)) != 0 && (facts.st_mode & S_ISVTX) == 0) return false;
    if (path.empty()) return true;
  }
}

}  // namespace convene
