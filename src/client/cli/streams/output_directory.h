// The directory of --output, which holds the files of one job at a time.
//
// Two jobs that wrote there at once would erase each other's files, so each holds a lock. The lock
// is on a file, because a lock on the directory itself does not reach other hosts over NFS. The
// kernel drops it if the launcher is killed, so a lock file that stays behind blocks nobody.
#pragma once

#include <set>

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene {

class OutputDirectory {
 public:
  // Makes the directory. Throws Error if it cannot, or if another job is writing there.
  OutputDirectory(std::string path, unsigned umask);
  ~OutputDirectory();

  // The files that an earlier job left, and that a job of `size` ranks will not write over. The
  // names of both jobs' ranks start with `prefix`. Each file is given once.
  std::vector<std::string> take_stale_files(const std::string& prefix, Rank size);

  // A file of an earlier array, or nothing. It is not removed, since Slurm names its logs alike.
  std::string find_file_of_array() const;

 private:
  bool try_to_lock(unsigned umask);
  void take_ranks(const std::string& prefix, Rank first, std::vector<std::string>& paths);

  const std::string path_;
  const std::string lock_path_;
  Fd lock_;
  std::set<std::string> earlier_files_;
};

}  // namespace convene
