#include "client/cli/launch/surroundings.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "client/cli/tree/working_directory.h"
#include "common/os/system.h"

namespace convene {
namespace {

wire::ResourceLimit soft_limit(const char* name, int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return {name, limit.rlim_cur == RLIM_INFINITY ? -1 : static_cast<std::int64_t>(limit.rlim_cur)};
}

}  // namespace

void describe_surroundings(wire::JobSpec& job) {
  job.env = current_environment();
  job.directory = working_directory();
  job.limits = {soft_limit("stack", RLIMIT_STACK), soft_limit("memlock", RLIMIT_MEMLOCK),
                soft_limit("nofile", RLIMIT_NOFILE)};
  job.umask = umask(0);
  umask(job.umask);
}

bool standard_input_is_null() {
  struct stat facts {};
  return fstat(STDIN_FILENO, &facts) == 0 && S_ISCHR(facts.st_mode) &&
         facts.st_rdev == makedev(1, 3);
}

}  // namespace convene
