#include "daemon/ship/ledger.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/host_folders.h"

namespace convene::ship {
namespace {

// A rank can put back the time of a file's last write, as `cp -p` does, but not that of its inode.
std::string stamp_of(const std::string& path, const struct stat& facts) {
  return fmt::format("{} {} {}.{} {}.{} {}", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec,
                     facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec, path);
}

}  // namespace

void Ledger::Results::add(const std::string& path) {
  constexpr std::size_t kNamed = 3;
  if (count++ < kNamed) first_names.push_back(path);
}

Ledger::Ledger(std::string_view saved) {
  for (const std::string_view stamp : split(saved, '\0')) stamps_.emplace(stamp);
}

void Ledger::add(const std::string& path, const struct stat& facts) {
  stamps_.insert(stamp_of(path, facts));
}

std::string Ledger::save() const {
  std::string saved;
  for (const std::string& stamp : stamps_) saved.append(stamp).push_back('\0');
  return saved;
}

Ledger::Results Ledger::find_results(int parent, const std::string& name) const {
  Results results;
  walk(parent, name, "", false, results);
  return results;
}

void Ledger::remove_copies(int parent, const std::string& name) const {
  Results results;
  walk(parent, name, "", true, results);
}

void Ledger::walk(int parent, const std::string& name, const std::string& prefix, bool removes,
                  Results& results) const {
  const Fd folder = open_folder(parent, name);
  if (!folder) {
    if (errno != ENOENT) results.add(prefix);
    return;
  }
  std::vector<std::string> entries = list_directory(fmt::format("/proc/self/fd/{}", folder.get()));
  std::ranges::sort(entries);
  for (const std::string& entry : entries) {
    const std::string path = prefix + entry;
    struct stat facts {};
    if (fstatat(folder.get(), entry.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0) continue;
    const bool is_pythons_cache = name == "__pycache__" && entry.ends_with(".pyc");
    if (S_ISDIR(facts.st_mode)) {
      walk(folder.get(), entry, path + '/', removes, results);
    } else if (!is_pythons_cache && !stamps_.contains(stamp_of(path, facts))) {
      results.add(path);
    } else if (removes) {
      unlinkat(folder.get(), entry.c_str(), 0);
    }
  }
  if (removes) unlinkat(parent, name.c_str(), AT_REMOVEDIR);  // fails unless it is empty
}

}  // namespace convene::ship
