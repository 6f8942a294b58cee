#include "common/hosts/slurm.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>

#include "common/base/text.h"
#include "common/hosts/allocation.h"
#include "common/os/fd.h"
#include "common/os/system.h"

namespace convene {
namespace {

using Words = std::vector<std::string>;

// Whether the job counts its GPUs in all or by the task, and not by the host. `suffix` is empty, or
// picks a component of a heterogeneous job.
bool counts_gpus_across_hosts(std::string_view suffix) {
  const auto value_of = [&](std::string_view name) -> std::string_view {
    const char* value = getenv(fmt::format("{}{}", name, suffix).c_str());
    return value != nullptr ? value : "";
  };
  const auto is_asked = [&](std::string_view name) {
    const std::string_view value = value_of(name);
    return !value.empty() && value.substr(value.rfind(':') + 1) != "0";
  };
  return is_asked("SLURM_GPUS") || is_asked("SLURM_GPUS_PER_TASK") ||
         is_asked("SLURM_NTASKS_PER_GPU") ||
         value_of("SLURM_TRES_PER_TASK").find("gpu") != std::string_view::npos;
}

void add_step_options(const Words& hosts, std::string_view input, std::string_view suffix,
                      Words& words) {
  // A step that names no GPUs inherits the job's request, which for one task on each host is too
  // few, or on some of the hosts too many. Slurm does not count a step's GPUs by the socket, and
  // gives one that asks so all that the job has on each host, however uneven the hosts are.
  if (counts_gpus_across_hosts(suffix)) words.emplace_back("--gpus-per-socket=1");
  words.insert(
      words.end(),
      {fmt::format("--nodes={}", hosts.size()), fmt::format("--ntasks={}", hosts.size()),
       "--ntasks-per-node=1", "--nodelist=" + join(hosts, ","), "--job-name=convene", "--overlap",
       "--whole", "--cpu-bind=none", "--mpi=none", "--export=ALL", fmt::format("--input={}", input),
       "--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--chdir=/"});
}

// By the number of their component; none unless the job is heterogeneous.
std::map<std::size_t, Words> sort_into_components(const Words& hosts) {
  std::map<std::size_t, Words> sorted;
  const std::optional<Allocation> allocation = find_allocation(current_environment());
  for (std::size_t number = 0; allocation && number < allocation->components.size(); ++number) {
    for (const std::string& host : hosts) {
      if (allocation->components[number].find(host) != nullptr) sorted[number].push_back(host);
    }
  }
  return sorted;
}

// In a heterogeneous job srun also reads NAME_HET_GROUP_1, or its older spelling.
std::string_view without_component(std::string_view name) {
  return name.substr(0, std::min(name.find("_HET_GROUP_"), name.find("_PACK_GROUP_")));
}

}  // namespace

std::vector<std::string> srun_command(const std::vector<std::string>& hosts) {
  Words words{"srun"};
  const std::map<std::size_t, Words> components = sort_into_components(hosts);
  if (components.empty()) add_step_options(hosts, "all", "", words);
  // One component would read all of a shared standard input, so each opens it for itself.
  const char* input = components.size() > 1 ? "/dev/stdin" : "all";
  for (const auto& [number, members] : components) {
    if (words.size() > 1) words.emplace_back(":");
    words.push_back(fmt::format("--het-group={}", number));
    add_step_options(members, input, fmt::format("_HET_GROUP_{}", number), words);
  }
  return words;
}

std::vector<std::string> srun_environment() {
  constexpr std::string_view kReshaping[] = {
      "SRUN_CPUS_PER_TASK",   "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_EXACT",
      "SLURM_DISTRIBUTION",   "SLURM_LABELIO",       "SLURM_STDOUTMODE",    "SLURM_STDERRMODE",
      "SLURM_HOSTFILE",       "SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND",      "SLURM_TRES_BIND",
      "SLURM_NTASKS_PER_GPU", "SLURM_HINT",          "SLURM_GPUS"};
  std::vector<std::string> environment = current_environment();
  std::erase_if(environment, [&](const std::string& entry) {
    return std::ranges::count(kReshaping, without_component(variable_name(entry))) > 0;
  });
  return environment;
}

std::vector<std::string> squeue_environment() {
  std::vector<std::string> environment = current_environment();
  std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("SQUEUE_"); });
  return environment;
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
