#include "common/hosts/remote_command.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/os/system.h"

namespace convene {

std::vector<std::string> ssh_command(const std::vector<std::string>& rsh, const wire::Host& host,
                                     const std::string& shell_line) {
  std::vector<std::string> words = rsh;
  if (words.empty()) {
    words = {"ssh", "-T", "-x", "-oBatchMode=yes", "-oLogLevel=ERROR", "-oConnectTimeout=15"};
  }
  words.push_back(host.user.empty() ? host.name : host.user + '@' + host.name);
  words.push_back(shell_line);
  return words;
}

std::vector<std::string> srun_command(const std::vector<std::string>& hosts) {
  return {"srun",
          fmt::format("--nodes={}", hosts.size()),
          fmt::format("--ntasks={}", hosts.size()),
          "--ntasks-per-node=1",
          "--nodelist=" + join(hosts, ","),
          "--job-name=convene",
          "--overlap",
          "--whole",
          "--cpu-bind=none",
          "--mpi=none",
          "--export=ALL",
          "--input=all",
          "--kill-on-bad-exit=0",
          "--wait=0",
          "--no-kill",
          "--chdir=/"};
}

std::vector<std::string> srun_environment() {
  constexpr std::string_view kReshaping[] = {
      "SRUN_CPUS_PER_TASK",   "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_EXACT",
      "SLURM_DISTRIBUTION",   "SLURM_LABELIO",       "SLURM_STDOUTMODE",    "SLURM_STDERRMODE",
      "SLURM_HOSTFILE",       "SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND",      "SLURM_TRES_BIND",
      "SLURM_NTASKS_PER_GPU", "SLURM_HINT"};
  std::vector<std::string> environment = current_environment();
  std::erase_if(environment, [&](const std::string& entry) {
    return std::ranges::count(kReshaping, variable_name(entry)) > 0;
  });
  return environment;
}

}  // namespace convene
