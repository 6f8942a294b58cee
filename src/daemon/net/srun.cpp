#include "common/base/log.h"
#include "common/base/text.h"
#include "common/os/system.h"
#include "daemon/net/remote_start.h"

namespace convene::net {

exec::Errand::Request srun_request(const wire::TreeSpec& tree, const Bootstrap& bootstrap) {
  std::vector<std::string> names;
  for (std::size_t host = 1; host < tree.hosts.size(); ++host)
    names.push_back(tree.hosts[host].name);
  std::vector<std::string> argv{"srun",
                                fmt::format("--nodes={}", names.size()),
                                fmt::format("--ntasks={}", names.size()),
                                "--ntasks-per-node=1",
                                "--nodelist=" + join(names, ","),
                                "--overlap",
                                "--whole",
                                "--cpu-bind=none",
                                "--mpi=none",
                                "--export=ALL",
                                "--input=all",
                                "--kill-on-bad-exit=0",
                                "--no-kill",
                                "--chdir=/"};
  for (std::string& word : join_command()) argv.push_back(std::move(word));
  // Either of these would confine each daemon, and so all of its ranks, to one task's CPUs.
  std::vector<std::string> env = current_environment();
  std::erase_if(env, [](const std::string& entry) {
    return variable_name(entry) == "SRUN_CPUS_PER_TASK" || variable_name(entry) == "SLURM_EXACT";
  });
  // No parent-death signal: killing srun kills every daemon before it can clean up.
  return {.argv = std::move(argv),
          .env = std::move(env),
          .input = bootstrap.to_line(),
          .parent_death_signal = 0,
          .echo_errors = log_level != LogLevel::error};
}

}  // namespace convene::net
