#include "daemon/exec/environment.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "common/base/text.h"
#include "common/hosts/slurm.h"
#include "common/os/network.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"
#include "daemon/exec/process.h"

namespace convene::exec {
namespace {

using Variables = std::map<std::string, std::string, std::less<>>;

// A name that ends in '*' is a prefix.
constexpr std::string_view kBelongsToOneHost[] = {"HOSTNAME",
                                                  "HOST",
                                                  "DISPLAY",
                                                  "WAYLAND_DISPLAY",
                                                  "XAUTHORITY",
                                                  "DBUS_SESSION_BUS_ADDRESS",
                                                  "SSH_AGENT_PID",
                                                  "SSH_AUTH_SOCK",
                                                  "SSH_CLIENT",
                                                  "SSH_CONNECTION",
                                                  "SSH_TTY",
                                                  "TMUX",
                                                  "TMUX_PANE",
                                                  "STY",
                                                  "XDG_RUNTIME_DIR",
                                                  "XDG_SESSION_*",
                                                  "KRB5CCNAME",
                                                  "SLURMD_NODENAME",
                                                  "SLURM_NODEID",
                                                  "SLURM_PROCID",
                                                  "SLURM_LOCALID",
                                                  "SLURM_GTIDS",
                                                  "SLURM_TASK_PID",
                                                  "SLURM_CPUS_ON_NODE",
                                                  "SLURM_TOPOLOGY_ADDR*",
                                                  "SLURM_CPU_BIND*"};

// What an enclosing job's launcher set, which would make these ranks join that job.
constexpr std::string_view kBelongsToOneJob[] = {"PMI_FD",
                                                 "PMI_PORT",
                                                 "PMI_ID",
                                                 "PMI_RANK",
                                                 "PMI_SIZE",
                                                 "PMI_JOBID",
                                                 "PMI_SPAWNED",
                                                 "PMI_HOSTNAME",
                                                 "PMIX_NAMESPACE",
                                                 "PMIX_RANK",
                                                 "PMIX_ID",
                                                 "PMIX_SERVER_*",
                                                 "PMIX_HOSTNAME",
                                                 "PMIX_GDS_MODULE",
                                                 "PMIX_DSTORE_*",
                                                 "PMIX_SECURITY_MODE",
                                                 "OMPI_COMM_WORLD_*",
                                                 "OMPI_PARENT_PORT",
                                                 "TORCHELASTIC_USE_AGENT_STORE"};

bool is_among(std::string_view name, std::span<const std::string_view> patterns) {
  return std::any_of(patterns.begin(), patterns.end(), [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : name == pattern;
  });
}

void assign(Variables& variables, std::string_view entry) {
  const std::string_view name = variable_name(entry);
  if (name.size() < entry.size()) variables[std::string(name)] = entry.substr(name.size() + 1);
}

Variables users_variables(const wire::JobSpec& spec, const wire::Program& program,
                          const HostFacts& host) {
  const bool elsewhere = host.index != kRootHost;
  Variables variables;
  for (const std::string& entry : spec.env) {
    const std::string_view name = variable_name(entry);
    if (is_among(name, kBelongsToOneJob) || (elsewhere && is_among(name, kBelongsToOneHost))) {
      continue;
    }
    assign(variables, entry);
  }
  // Intel MPI would take its layout from this instead of asking, and fail in MPI_Init.
  variables.erase("SLURM_TASKS_PER_NODE");
  if (variables.contains("CONVENE_JOB")) {
    for (const char* name : {"MASTER_ADDR", "MASTER_PORT"}) variables.erase(name);
  }
  for (char** entry = environ; elsewhere && *entry != nullptr; ++entry) {
    if (is_among(variable_name(*entry), kBelongsToOneHost)) assign(variables, *entry);
  }
  for (const std::string& entry :
       elsewhere ? gpu_variables_of_step() : std::vector<std::string>()) {
    assign(variables, entry);
  }
  for (const std::string& name : program.unset) variables.erase(name);
  for (const std::string& entry : program.env) assign(variables, entry);
  return variables;
}

std::vector<std::string> entries_of(const Variables& variables) {
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

// Gloo offers its peers whatever the host's name resolves to, and Debian makes that 127.0.1.1.
bool own_name_means_loopback() {
  const std::string name = host_name();
  std::string hosts = read_file("/etc/hosts", 16 * limits::kMiB).value_or("");
  std::replace(hosts.begin(), hosts.end(), '\t', ' ');
  for (const std::string_view line : split(hosts, '\n')) {
    if (!line.starts_with("127.") && !line.starts_with("::1")) continue;
    const std::vector<std::string_view> words = split(line, ' ');
    if (std::find(words.begin(), words.end(), name) != words.end()) return true;
  }
  return false;
}

// `fixed` say who the rank is. `defaults` give way to the user's values.
struct Additions {
  Variables fixed;
  Variables defaults;
};

void add_mpi_variables(Additions& add, const wire::JobSpec& spec, const HostFacts& host,
                       const JobFacts& job) {
  add.fixed["PMI_FD"] = std::to_string(kPmiDescriptor);
  add.fixed["PMI_SIZE"] = std::to_string(spec.size());
  add.fixed["MPI_LOCALNRANKS"] = std::to_string(job.local_size);
  if (spec.parent != 0) add.fixed["PMI_SPAWNED"] = "1";
  add.defaults["GFORTRAN_UNBUFFERED_PRECONNECTED"] = "y";
  if (job.pmix_port == 0) return;
  add.fixed["PMIX_NAMESPACE"] = wire::job_name(job.id);
  for (const char* version : {"41", "4", "3", "21", "2"}) {
    add.fixed[fmt::format("PMIX_SERVER_URI{}", version)] =
        fmt::format("convene-server-{}.0;tcp4://127.0.0.1:{}", job.id, job.pmix_port);
  }
  add.defaults["PMIX_GDS_MODULE"] = job.pmix_store.empty() ? "hash" : "ds21,hash";
  if (!job.pmix_store.empty()) add.fixed["PMIX_DSTORE_21_BASE_PATH"] = job.pmix_store;
  add.defaults["PMIX_SECURITY_MODE"] = "native";  // or libpmix would use munge where that runs
  add.defaults["MPIR_CVAR_PMI_VERSION"] = "1";    // or MPICH 5 aborts on seeing both PMI and PMIx
  add.defaults["OMPI_MCA_schizo"] = "ompi";       // or Open MPI 4 runs as singletons
  if (!job.needs_hwloc_plugins) add.defaults["HWLOC_PLUGINS_PATH"] = "";
  if (job.local_size > host.cpus) add.defaults["OMPI_MCA_mpi_yield_when_idle"] = "1";
}

void add_torch_variables(Additions& add, const wire::JobSpec& spec, const HostFacts& host,
                         const JobFacts& job) {
  add.fixed["WORLD_SIZE"] = add.fixed["ROLE_WORLD_SIZE"] = std::to_string(spec.size());
  add.fixed["LOCAL_WORLD_SIZE"] = std::to_string(job.local_size);
  add.fixed["GROUP_RANK"] = std::to_string(job.node_rank);
  add.fixed["GROUP_WORLD_SIZE"] = std::to_string(job.node_count);
  add.fixed["TORCHELASTIC_RUN_ID"] = job.id;
  add.fixed["TORCHELASTIC_RESTART_COUNT"] =
      find_variable(spec.env, "CONVENE_ATTEMPT").value_or("0");
  add.defaults["ROLE_NAME"] = "default";
  add.defaults["MASTER_ADDR"] = job.master_address;
  add.defaults["MASTER_PORT"] = std::to_string(job.master_port);
  add.defaults["TORCH_NCCL_ASYNC_ERROR_HANDLING"] = "1";
  if (job.node_count == 1 || !own_name_means_loopback()) return;
  for (const Interface& interface : list_interfaces()) {
    if (interface.address == host.address) add.defaults["GLOO_SOCKET_IFNAME"] = interface.name;
  }
}

}  // namespace

std::vector<std::string> users_environment(const wire::JobSpec& spec, const wire::Program& program,
                                           const HostFacts& host) {
  return entries_of(users_variables(spec, program, host));
}

Environment::Environment(const wire::JobSpec& spec, const wire::Program& program,
                         const HostFacts& host, const JobFacts& job,
                         const wire::RankBinding& any_binding)
    : rank_names_{"CONVENE_RANK", "PMI_RANK"},
      local_rank_names_{"CONVENE_LOCAL_RANK", "MPI_LOCALRANKID"} {
  Additions add{{{"CONVENE_JOB", job.id},
                 {"CONVENE_SIZE", std::to_string(spec.size())},
                 {"CONVENE_LOCAL_SIZE", std::to_string(job.local_size)},
                 {"CONVENE_NODE_RANK", std::to_string(job.node_rank)},
                 {"CONVENE_NODE_COUNT", std::to_string(job.node_count)},
                 {"CONVENE_APPNUM", std::to_string(&program - spec.programs.data())},
                 {"CONVENE_SOCKET", socket_path_in(host.run_directory)}}};
  add_mpi_variables(add, spec, host, job);
  if (job.pmix_port != 0) rank_names_.emplace_back("PMIX_RANK");
  if (spec.torch) {
    add_torch_variables(add, spec, host, job);
    rank_names_.insert(rank_names_.end(), {"RANK", "ROLE_RANK"});
    local_rank_names_.emplace_back("LOCAL_RANK");
  }
  if (!program.directory.empty()) add.fixed["PWD"] = working_directory(spec, program);
  default_threads_ = std::max(host.cpus / job.local_size, 1U);
  for (const std::string& name : program.unset) {
    add.fixed.erase(name);
    add.defaults.erase(name);
    std::erase(rank_names_, name);
    std::erase(local_rank_names_, name);
    if (name == "OMP_NUM_THREADS") default_threads_ = 0;
  }

  Variables variables = std::move(add.fixed);
  variables.merge(users_variables(spec, program, host));
  variables.merge(add.defaults);
  if (variables.contains("OMP_NUM_THREADS")) default_threads_ = 0;
  for (const std::string& entry : of_rank(0, 0, any_binding)) {
    variables.erase(std::string(variable_name(entry)));
  }
  shared_ = entries_of(variables);
}

std::vector<std::string> Environment::of_rank(Rank rank, std::uint32_t local_rank,
                                              const wire::RankBinding& binding) const {
  std::vector<std::string> entries = binding.env;
  for (const std::string& name : rank_names_) entries.push_back(fmt::format("{}={}", name, rank));
  for (const std::string& name : local_rank_names_) {
    entries.push_back(fmt::format("{}={}", name, local_rank));
  }
  if (default_threads_ > 0) {
    entries.push_back(fmt::format("OMP_NUM_THREADS={}",
                                  binding.cpus.empty() ? default_threads_ : binding.cpus.size()));
  }
  return entries;
}

std::string working_directory(const wire::JobSpec& spec, const wire::Program& program) {
  if (program.directory.empty()) return spec.directory;
  if (program.directory.starts_with('/') || spec.directory.empty()) return program.directory;
  return spec.directory + '/' + program.directory;
}

}  // namespace convene::exec
