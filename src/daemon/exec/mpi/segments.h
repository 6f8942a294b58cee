// MPI libraries leave their files in /dev/shm when they are killed. Each job notes the names that
// are its own in the run directory, so that whoever outlives it can remove them. A note is an empty
// file, whose name says it all: the run directory is in /dev/shm too, which may be full.
#pragma once

#include <sys/types.h>

#include <ctime>
#include <set>
#include <string>
#include <string_view>

namespace convene::exec {

class MpiSegments {
 public:
  MpiSegments(const std::string& run_directory, std::string_view job_id);
  MpiSegments(const MpiSegments&) = delete;
  MpiSegments& operator=(const MpiSegments&) = delete;
  // Removes them.
  ~MpiSegments();

  // MPICH 5 and Open MPI name theirs after a hash of what the launcher calls the job.
  void note_pmi_job(std::string_view kvs_name);
  void note_pmix_job(std::string_view name_space);
  // MPICH 4, MVAPICH and Intel MPI pick a random name, and put it for the host's other ranks.
  void note_pmi_value(std::string_view value);
  // They and UCX make more, whose names only the ranks know. A rank that is about to be killed is
  // looked into, but only if some such file has appeared since the job began.
  bool may_be_in_the_making() const;
  void note_those_held_by(pid_t rank);

  // A rank that crashes in that moment cannot be looked into. But a library keeps such a file open
  // or mapped until it unlinks it, so one that no process holds is of no use to anybody.
  static void remove_abandoned_since(std::time_t time);
  // LLVM's and Intel's OpenMP, which PyTorch uses, make a file for each process, named after its
  // pid. It stays if the process is killed or ends with _exit, as a DataLoader's workers do.
  static void remove_openmp_files_since(std::time_t time);

  // For whoever outlives the jobs.
  static void remove_all_listed_in(const std::string& run_directory);

 private:
  void note_if(const char* pattern, const std::string& path);
  void note(const std::string& pattern);

  std::string note_prefix_;
  std::set<std::string> notes_;
  std::time_t job_began_ = std::time(nullptr);
  bool knows_pmi_job_ = false;
};

}  // namespace convene::exec
