// MPI libraries leave their files in /dev/shm when they are killed. Each job keeps a list of the
// names that are its own in the run directory, so that whoever outlives it can remove them.
#pragma once

#include <sys/types.h>

#include <ctime>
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

  // For whoever outlives the jobs.
  static void remove_all_listed_in(const std::string& run_directory);

 private:
  void note_if(const char* pattern, const std::string& path);
  void note(const std::string& patterns);

  std::string list_path_;
  std::time_t job_began_ = std::time(nullptr);
  bool has_list_ = false;
  bool knows_pmi_job_ = false;
};

}  // namespace convene::exec
