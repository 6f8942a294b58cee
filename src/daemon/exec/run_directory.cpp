#include "daemon/exec/run_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "common/base/error.h"
#include "common/os/run_directory.h"
#include "daemon/exec/mpi/segments.h"

namespace convene::exec {

RunDirectory::RunDirectory(std::string path) : path_(std::move(path)) {
  make_and_lock();
}

void RunDirectory::restore() {
  struct stat named {};
  struct stat locked {};
  const bool is_intact = lstat(path_.c_str(), &named) == 0 && fstat(lock_.get(), &locked) == 0 &&
                         named.st_dev == locked.st_dev && named.st_ino == locked.st_ino;
  if (!is_intact) make_and_lock();
}

void RunDirectory::make_and_lock() {
  // A fresh mkdir, never an existing directory, so that nobody can have planted it.
  if (mkdir(path_.c_str(), 0700) != 0) {
    fail("cannot make the run directory {}: {}; CONVENE_TMPDIR chooses another place", path_,
         describe_errno(errno));
  }
  lock_.reset(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!lock_) fail_errno("cannot open the run directory " + path_);
  flock(lock_.get(), LOCK_SH);
}

RunDirectory::~RunDirectory() {
  remove_run_directory(path_);
}

void RunDirectory::sweep_abandoned() const {
  constexpr time_t kSecondsToLock = 60;
  for (const std::string& path : list_run_directories()) {
    if (path == path_) continue;
    // A daemon takes its lock before it makes its socket.
    struct stat facts {};
    const bool was_locked =
        access(socket_path_in(path).c_str(), F_OK) == 0 ||
        (lstat(path.c_str(), &facts) == 0 && time(nullptr) - facts.st_mtime > kSecondsToLock);
    const Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (was_locked && directory && flock(directory.get(), LOCK_EX | LOCK_NB) == 0) {
      remove_run_directory(path);
    }
  }
}

void remove_run_directory(const std::string& path) {
  MpiSegments::remove_all_listed_in(path);
  remove_tree(path);
}

}  // namespace convene::exec
