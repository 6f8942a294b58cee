#include "client/cli/launch/surroundings.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "client/cli/launch/torch_script.h"
#include "client/cli/tree/working_directory.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {
namespace {

wire::ResourceLimit soft_limit(const char* name, int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return {name, limit.rlim_cur == RLIM_INFINITY ? -1 : static_cast<std::int64_t>(limit.rlim_cur)};
}

void describe_torch_use(wire::JobSpec& job) {
  const TorchUse use = look_for_torch(job.programs);
  const bool is_asked_for =
      find_variable(job.programs.front().env, "TORCHELASTIC_USE_AGENT_STORE") == "True";
  const bool is_expected =
      use.mentions_torch && !use.arranges_own_meeting && !job.environment.as_mpiexec;
  job.environment.torch_store = is_asked_for || (job.environment.torch_store && is_expected);
  // So far only the user can have asked for GPUs. What a scheduler implies is added later.
  job.environment.favour_torch = use.mentions_torch || job.binding.gpus_per_rank > 0;
}

}  // namespace

void describe_surroundings(wire::JobSpec& job) {
  job.env = current_environment();
  job.environment.submit_host = host_name();
  if (job.torch) describe_torch_use(job);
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
