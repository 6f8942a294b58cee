#include "client/cli/jobs/history_files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "client/cli/tree/state_directory.h"
#include "common/base/limits.h"
#include "common/os/fd.h"

namespace convene {
namespace {

constexpr std::size_t kFileBytes = 512 * limits::kKiB;  // there are two such files
constexpr int kLockTries = 200;
constexpr const char* kNewer = "/history.jsonl";
constexpr const char* kOlder = "/history.old.jsonl";

Fd open_to_append(const std::string& directory) {
  const std::string path = directory + kNewer;
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC;
  Fd file(open(path.c_str(), kFlags, 0600));
  if (file || errno != ENOENT) return file;
  make_directories(directory, 0700);
  return Fd(open(path.c_str(), kFlags, 0600));
}

// The lock makes appending safe on NFS. A writer that is stopped must not hold up a job, so past a
// short wait the line is written without it. False if another writer still holds it.
bool lock_briefly(const Fd& file) {
  for (int tries = 0; tries < kLockTries; ++tries) {
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    poll(nullptr, 0, 1);
  }
  return false;
}

// Writing past `ulimit -f` would raise SIGXFSZ.
bool may_grow_to(std::size_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

std::string read_regular_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat facts {};
  if (!file || fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode)) return {};
  return read_all(file.get(), 4 * kFileBytes).value_or("");
}

}  // namespace

bool append_to_history_files(const std::string& directory, const std::string& line) {
  if (directory.empty() || line.empty()) return false;
  const std::string path = directory + kNewer;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Fd file = open_to_append(directory);
    if (!file) return false;
    const bool may_rotate = lock_briefly(file);
    struct stat opened {};
    struct stat named {};
    if (fstat(file.get(), &opened) != 0 || !S_ISREG(opened.st_mode)) return false;
    const std::size_t size = opened.st_size + line.size();
    if (size <= (may_rotate ? kFileBytes : 2 * kFileBytes)) {
      return may_grow_to(size) && write_all(file.get(), line);
    }
    if (!may_rotate) return false;
    // Another writer may have put a new file in its place already.
    if (stat(path.c_str(), &named) == 0 && named.st_ino == opened.st_ino) {
      rename(path.c_str(), (directory + kOlder).c_str());
    }
  }
  return false;
}

std::string read_history_files() {
  const std::string directory = state_directory();
  if (directory.empty()) return "";
  return read_regular_file(directory + kOlder) + '\n' + read_regular_file(directory + kNewer);
}

}  // namespace convene
