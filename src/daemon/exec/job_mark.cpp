#include "daemon/exec/job_mark.h"

#include <unistd.h>

namespace convene::exec {

// The upper half tells this daemon's jobs from those of a convene that one of them runs.
std::pair<int, rlimit> mark_of_job(JobNumber job) {
  return {RLIMIT_LOCKS, {static_cast<rlim_t>(getpid()) << 32 | job, RLIM_INFINITY}};
}

JobNumber job_marked_on(pid_t pid) {
  rlimit limit{};
  if (prlimit(pid, RLIMIT_LOCKS, nullptr, &limit) != 0) return 0;
  const auto job = static_cast<JobNumber>(limit.rlim_cur);
  return limit.rlim_cur == mark_of_job(job).second.rlim_cur ? job : 0;
}

}  // namespace convene::exec
