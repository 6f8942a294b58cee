#include "client/cli/streams/output_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {

OutputDirectory::OutputDirectory(std::string path, unsigned umask)
    : path_(std::move(path)), lock_path_(path_ + "/.convene-lock") {
  if (!make_directories(path_, 0777 & ~umask)) {
    fail_errno("cannot make the output directory " + printable(path_));
  }
  constexpr int kMostTries = 100;  // some file systems give a file a new inode number each time
  for (int tries = 0; tries < kMostTries; ++tries) {
    if (try_to_lock(umask)) break;
  }
  if (ftruncate(lock_.get(), 0) == 0) write_all(lock_.get(), host_name());
  for (std::string& name : list_directory(path_)) earlier_files_.insert(std::move(name));
}

OutputDirectory::~OutputDirectory() {
  unlink(lock_path_.c_str());
}

// False if the job before this one removed the file between the open and the lock.
bool OutputDirectory::try_to_lock(unsigned umask) {
  lock_.reset(open(lock_path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666 & ~umask));
  if (!lock_) fail_errno("cannot write to the output directory " + printable(path_));
  // Any other error is that of a file system without locks, on which a job must still run.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    const std::string host = read_all(lock_.get(), limits::kKiB).value_or("");
    fail("another job{} is writing its output to {}\ngive each job a directory of its own",
         host.empty() ? "" : ", started on " + printable(host) + ",", printable(path_));
  }
  struct stat locked {};
  struct stat named {};
  if (fstat(lock_.get(), &locked) != 0) return false;
  return stat(lock_path_.c_str(), &named) == 0 && named.st_ino == locked.st_ino;
}

std::vector<std::string> OutputDirectory::take_stale_files(const std::string& prefix, Rank size) {
  std::vector<std::string> paths;
  take_ranks(prefix, size, paths);
  if (!prefix.empty()) take_ranks("", 0, paths);
  const std::string spawned = prefix + "job";
  std::set<std::string> spawned_prefixes;
  for (auto name = earlier_files_.lower_bound(spawned);
       name != earlier_files_.end() && name->starts_with(spawned); ++name) {
    const std::size_t dot = name->find('.', spawned.size());
    if (parse_number<JobNumber>(name->substr(spawned.size(), dot - spawned.size()))) {
      spawned_prefixes.insert(name->substr(0, dot) + '.');
    }
  }
  for (const std::string& each : spawned_prefixes) take_ranks(each, 0, paths);
  return paths;
}

std::string OutputDirectory::find_file_of_array() const {
  for (const std::string& name : earlier_files_) {
    const std::string index = name.substr(0, name.find('.'));
    if (name == index + ".0.out" && parse_number<std::uint32_t>(index)) return path_ + '/' + name;
  }
  return "";
}

// A job's ranks have no gaps. A lone "4711.out" is someone else's, such as the log of a Slurm job.
void OutputDirectory::take_ranks(const std::string& prefix, Rank first,
                                 std::vector<std::string>& paths) {
  for (Rank rank = 0;; ++rank) {
    bool found = false;
    for (const char* suffix : {"out", "err"}) {
      const std::string name = fmt::format("{}{}.{}", prefix, rank, suffix);
      if (earlier_files_.erase(name) == 0) continue;
      found = true;
      if (rank >= first) paths.push_back(path_ + '/' + name);
    }
    if (!found && rank + 1 >= first) return;
  }
}

}  // namespace convene
