#include "client/cli/launch/surroundings.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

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

// Open MPI 4's mpirun refuses to start where it finds the size of a universe.
void make_way_for_mpirun(const Scripts& scripts, wire::Program& program) {
  const auto is_run = [&](const char* launcher) { return scripts.run(launcher); };
  const auto launchers = {"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi", "orterun"};
  if (std::ranges::any_of(launchers, is_run)) program.unset.emplace_back("OMPI_UNIVERSE_SIZE");
}

// DeepSpeed does, and may be hidden in an installed package. So far only the user can have asked
// for GPUs; what a scheduler implies is added later.
bool may_check_local_ranks(const Scripts& scripts, const wire::JobSpec& job) {
  if (scripts.mention("OMPI_COMM_WORLD_LOCAL_RANK")) return false;
  if (scripts.mention("deepspeed")) return true;
  return !job.environment.as_mpiexec && (scripts.mention("torch") || job.binding.gpus_per_rank > 0);
}

void suit_scripts(wire::JobSpec& job) {
  wire::EnvironmentPolicy& policy = job.environment;
  bool uses_store = false;
  bool has_own_meeting = policy.as_mpiexec;
  for (wire::Program& program : job.programs) {
    const Scripts scripts = read_scripts(program);
    make_way_for_mpirun(scripts, program);
    policy.favour_torch |= may_check_local_ranks(scripts, job);
    uses_store |= uses_torch_store(scripts);
    has_own_meeting = has_own_meeting || may_arrange_own_meeting(scripts);
  }
  policy.torch_store =
      find_variable(job.programs.front().env, "TORCHELASTIC_USE_AGENT_STORE") == "True" ||
      (uses_store && !has_own_meeting);
}

}  // namespace

void describe_surroundings(wire::JobSpec& job) {
  job.env = current_environment();
  job.environment.submit_host = host_name();
  suit_scripts(job);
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
