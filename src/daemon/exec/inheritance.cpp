#include "daemon/exec/inheritance.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/os/system.h"

namespace convene::exec {
namespace {

// Names between spaces. One that ends in '*' is a prefix.
class NameList {
 public:
  explicit NameList(std::string_view names) : patterns_(split(names, ' ')) {}

  bool has(std::string_view name) const {
    return std::ranges::any_of(patterns_,
                               [&](std::string_view each) { return matches(each, name); });
  }
  void erase_from(Variables& variables) const {
    for (const std::string_view pattern : patterns_) {
      auto next = variables.lower_bound(pattern.substr(0, pattern.find('*')));
      while (next != variables.end() && matches(pattern, next->first)) next = variables.erase(next);
    }
  }
  void copy(const Variables& from, Variables& to) const {
    for (const auto& [name, value] : from) {
      if (has(name)) to[name] = value;
    }
  }

 private:
  static bool matches(std::string_view pattern, std::string_view name) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : name == pattern;
  }

  std::vector<std::string_view> patterns_;
};

// What a launcher around convene told its own rank. These ranks would take it for theirs.
constexpr std::string_view kOfOuterRank =
    "PMI_FD PMI_PORT PMI_ID PMI_RANK PMI_SIZE PMI_JOBID PMI_SPAWNED PMI_HOSTNAME PMI_LOCAL_* "
    "PMIX_NAMESPACE PMIX_RANK PMIX_ID PMIX_SERVER_* PMIX_HOSTNAME PMIX_GDS_MODULE PMIX_DSTORE_* "
    "PMIX_SECURITY_MODE PMIX_BFROP_BUFFER_TYPE PMIX_VERSION PRTE_LAUNCHED "
    "OMPI_COMM_WORLD_* OMPI_UNIVERSE_SIZE OMPI_WORLD_* OMPI_PARENT_PORT OMPI_COMMAND OMPI_ARGV "
    "OMPI_FILE_LOCATION "
    "OMPI_NUM_APP_CTX OMPI_APP_CTX_NUM_PROCS OMPI_FIRST_RANKS OMPI_MCA_num_procs "
    "OMPI_MCA_initial_wdir OMPI_MCA_ess_base_* OMPI_MCA_orte_ess_* OMPI_MCA_orte_app_num "
    "OMPI_MCA_orte_hnp_uri OMPI_MCA_orte_local_daemon_uri OMPI_MCA_orte_parent_uri "
    "OMPI_MCA_orte_launch OMPI_MCA_orte_bound_at_launch OMPI_MCA_orte_num_nodes "
    "OMPI_MCA_orte_node_regex OMPI_MCA_orte_top_session_dir OMPI_MCA_orte_jobfam_session_dir "
    "HYDRA_BSTRAP_* I_MPI_HYDRA_UUID I_MPI_INFO_* I_MPI_PIN_INFO I_MPI_PIN_MAPPING MPIRUN_RANK "
    "MVP_COMM_WORLD_* PALS_RANKID PALS_LOCAL_* PALS_NODEID FLUX_TASK_* JSM_NAMESPACE_* "
    "SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_GTIDS SLURM_TASK_PID SLURM_CPU_BIND_* "
    "TORCHELASTIC_USE_AGENT_STORE";

// The same for torchrun or convene. Without one of those around, such plain names are the user's.
constexpr std::string_view kOfOuterTorchRank =
    "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE ROLE_RANK "
    "ROLE_WORLD_SIZE MASTER_ADDR MASTER_PORT JAX_LOCAL_DEVICE_IDS JAX_COORDINATOR_ADDRESS "
    "TORCHELASTIC_RUN_ID "
    "TORCHELASTIC_RESTART_COUNT TORCHELASTIC_MAX_RESTARTS TORCHELASTIC_ERROR_FILE";

// These lead to a socket, a file or a process of one login on one host.
constexpr std::string_view kOfOneLogin =
    "HOSTNAME HOST DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS SSH_AGENT_PID "
    "SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION SSH_TTY TMUX TMUX_PANE STY XDG_RUNTIME_DIR "
    "XDG_SESSION_* KRB5CCNAME SLURM_JOB_GPUS";

// These describe the part of a scheduler's job that is on one host.
constexpr std::string_view kOfOneNode =
    "SLURMD_NODENAME SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_SHARDS_ON_NODE SLURM_STEP_GPUS "
    "SLURM_TOPOLOGY_ADDR* PBS_NODENUM PBS_TASKNUM PBS_VNODENUM LSB_BIND_* LSF_PM_TASKID";

// So do these, where the scheduler gives out the devices. Elsewhere they are the user's choice.
constexpr std::string_view kOfDevices =
    "CUDA_VISIBLE_DEVICES* ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ZE_AFFINITY_MASK "
    "GPU_DEVICE_ORDINAL";

// What PBS, LSF and Grid Engine set for a task that they start.
constexpr std::string_view kOfScheduledTask = "PBS_* LSB_* LSF_* SGE_* NCPUS TMPDIR";

// These describe the daemon's own process, or the options of the srun that started it.
constexpr std::string_view kOfTheDaemon =
    "_ PWD OLDPWD SHLVL SLURM_GPUS SLURM_JOB_NAME SLURM_JOB_NUM_NODES SLURM_NODELIST "
    "SLURM_JOB_NODELIST SLURM_NTASKS_PER_* SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_CPU_BIND "
    "SLURM_GPUS_PER_* SLURM_MPI_TYPE SLURM_EXPORT_ENV SLURM_OVERLAP SLURM_WHOLE";

constexpr char kStepDigest[] = "CONVENE_STEP_DIGEST";

Variables variables_of(const std::vector<std::string>& entries) {
  Variables variables;
  for (const std::string& entry : entries) assign(variables, entry);
  return variables;
}

std::string_view value_in(const Variables& variables, std::string_view name) {
  const auto found = variables.find(name);
  return found != variables.end() ? found->second : std::string_view();
}

std::string digest_of(std::string_view text) {
  return fmt::format("{:x}", fnv_1a(text));
}

bool scheduler_gives_devices(const Variables& job) {
  return job.contains("PBS_JOBID") || job.contains("LSB_JOBID") || job.contains("SGE_TASK_ID") ||
         job.contains("SLURM_JOB_GPUS") || job.contains("SLURM_STEP_GPUS");
}

void drop_what_is_of_another_host(Variables& job) {
  if (scheduler_gives_devices(job)) NameList(kOfDevices).erase_from(job);
  NameList(kOfOneLogin).erase_from(job);
  NameList(kOfOneNode).erase_from(job);
}

// In a Slurm step, the daemon's variables are srun's with Slurm's changes. The job gets the
// changes.
void take_from_step(const Variables& own, Variables& job) {
  const std::vector<std::string_view> parts = split(value_in(own, kStepDigest), ',');
  const std::set<std::string_view> given_to_srun(parts.begin(), parts.end());
  const NameList of_the_daemon(kOfTheDaemon);
  std::erase_if(job, [&](const auto& variable) {
    const std::string& name = variable.first;
    return !own.contains(name) && given_to_srun.contains(digest_of(name)) &&
           !of_the_daemon.has(name);
  });
  for (const auto& [name, value] : own) {
    const bool is_new = !given_to_srun.contains(digest_of(name + '=' + value));
    if (is_new && !of_the_daemon.has(name)) job[name] = value;
  }
  // Slurm sets these on every host, even if only to what they were.
  NameList(kOfOneNode).erase_from(job);
  NameList(kOfOneNode).copy(own, job);
  if (own.contains("SLURM_STEP_GPUS")) NameList(kOfDevices).copy(own, job);
}

// A pool in a Slurm job takes jobs from outside it too, which then run in the pool's.
void adopt_slurm_job(const Variables& own, Variables& job) {
  if (value_in(job, "SLURM_JOB_ID") == value_in(own, "SLURM_JOB_ID")) return;
  std::erase_if(job, [](const auto& variable) {
    return variable.first.starts_with("SLURM_") && variable.first != "SLURM_CONF";
  });
  NameList("SLURM_JOB_ID SLURM_JOBID SLURM_JOB_NODELIST SLURM_NODELIST SLURM_JOB_CPUS_PER_NODE")
      .copy(own, job);
}

// As /scratch/node1 is to /scratch/node0.
bool differ_by_host_name(std::string_view there, std::string_view its_host, std::string_view here) {
  const std::size_t at = there.find(its_host);
  if (its_host.empty() || at == std::string_view::npos) return false;
  const std::string own_name = host_name();
  return here == fmt::format("{}{}{}", there.substr(0, at), short_host_name(own_name),
                             there.substr(at + its_host.size()));
}

// After a login, the daemon has only what was set for this host. Where both have a variable the
// user may have changed it, as with PATH, so the job's value stays unless it names the wrong host.
void take_from_login(const Variables& own, std::string_view submit_host, Variables& job) {
  const NameList of_the_daemon(kOfTheDaemon);
  for (const auto& [name, value] : own) {
    if (of_the_daemon.has(name)) continue;
    std::string& jobs = job.try_emplace(name, value).first->second;
    if (differ_by_host_name(jobs, short_host_name(submit_host), value)) jobs = value;
  }
  if (!scheduler_gives_devices(own)) return;
  NameList(kOfDevices).copy(own, job);
  NameList(kOfScheduledTask).copy(own, job);
}

void take_from_host(const wire::JobSpec& spec, const HostFacts& host, Variables& job) {
  const std::string& submit_host = spec.environment.submit_host;
  const bool is_root = host.index == kRootHost;
  const bool is_home = submit_host.empty() ? is_root : submit_host == host_name();
  if (is_home && is_root) return;
  const Variables own = variables_of(current_environment());
  if (!is_home) drop_what_is_of_another_host(job);
  if (!is_root && own.contains(kStepDigest)) {
    // An MPI launcher starts its own host's ranks itself, with the devices that the script chose.
    Variables chosen;
    if (is_home && spec.environment.as_mpiexec) NameList(kOfDevices).copy(job, chosen);
    adopt_slurm_job(own, job);
    take_from_step(own, job);
    NameList(kOfDevices).copy(chosen, job);
  } else if (is_root) {
    // A pool's root has the variables of whoever ran `convene up`, which are not the job's.
    NameList(kOfOneLogin).copy(own, job);
    NameList(kOfOneNode).copy(own, job);
    if (scheduler_gives_devices(own)) NameList(kOfDevices).copy(own, job);
  } else if (!is_home) {
    take_from_login(own, submit_host, job);
  }
}

}  // namespace

void assign(Variables& variables, std::string_view entry) {
  const std::string_view name = variable_name(entry);
  if (name.size() < entry.size()) variables[std::string(name)] = entry.substr(name.size() + 1);
}

Variables inherited_variables(const wire::JobSpec& spec, const HostFacts& host) {
  const bool forwards_all = spec.environment.forwards_all;
  Variables variables = variables_of(forwards_all ? spec.env : current_environment());
  if (forwards_all) take_from_host(spec, host, variables);
  variables.erase(kStepDigest);
  NameList(kOfOuterRank).erase_from(variables);
  if (variables.contains("CONVENE_JOB") || variables.contains("TORCHELASTIC_RUN_ID")) {
    NameList(kOfOuterTorchRank).erase_from(variables);
  }
  return variables;
}

void mark_step_environment(std::vector<std::string>& environment) {
  std::vector<std::string> digests;
  for (const std::string& entry : environment) {
    digests.insert(digests.end(), {digest_of(variable_name(entry)), digest_of(entry)});
  }
  environment.push_back(fmt::format("{}={}", kStepDigest, join(digests, ",")));
}

}  // namespace convene::exec
