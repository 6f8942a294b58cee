#include "common/hosts/slurm.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "common/base/text.h"
#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene {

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

std::vector<std::string> gpu_variables_of_step() {
  std::vector<std::string> entries;
  if (getenv("SLURM_STEP_GPUS") == nullptr) return entries;
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"}) {
    if (const char* value = getenv(name)) entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

bool is_from_slurm(const signalfd_siginfo& signal) {
  if (signal.ssi_signo == SIGCHLD || signal.ssi_pid == 0 || getenv("SLURM_JOB_ID") == nullptr) {
    return false;
  }
  const auto name = read_file(fmt::format("/proc/{}/comm", signal.ssi_pid));
  // Where /proc hides other users' processes, a signal from root is taken to be Slurm's.
  return name ? trim(*name) == "slurmstepd" : signal.ssi_uid == 0 && geteuid() != 0;
}

}  // namespace convene
