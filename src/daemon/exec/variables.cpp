#include "daemon/exec/variables.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "common/base/text.h"
#include "common/os/network.h"
#include "common/os/run_directory.h"
#include "common/os/system.h"
#include "daemon/exec/master_ports.h"
#include "daemon/exec/process.h"
#include "daemon/exec/slurm_layout.h"
#include "daemon/exec/watch_library.h"

namespace convene::exec {
namespace tables {
namespace {

using enum Strength;
using std::to_string;

Value when(bool condition, std::string value) {
  return condition ? Value(std::move(value)) : std::nullopt;
}

// Values that several launchers have a name for.

Value rank(const RankView& r) {
  return to_string(r.rank);
}
Value local_rank(const RankView& r) {
  return to_string(r.local_rank);
}
Value size(const JobView& j) {
  return to_string(j.spec.size());
}
Value local_size(const JobView& j) {
  return to_string(j.job.local.size());
}
Value node_rank(const JobView& j) {
  return to_string(j.job.node_rank);
}
Value node_count(const JobView& j) {
  return to_string(j.job.node_count);
}
Value one(const JobView&) {
  return "1";
}

// convene's own, and the defaults for languages' run times.

Value threads(const RankView& r) {
  const std::uint32_t bound = r.binding.cpus.size();
  return when(r.shared.threads > 0, to_string(bound > 0 ? bound : r.shared.threads));
}

constexpr Variable kConvene[] = {
    {"CONVENE_JOB", [](const JobView& j) -> Value { return j.job.id; }},
    {"CONVENE_RANK", rank},
    {"CONVENE_SIZE", size},
    {"CONVENE_LOCAL_RANK", local_rank},
    {"CONVENE_LOCAL_SIZE", local_size},
    {"CONVENE_NODE_RANK", node_rank},
    {"CONVENE_NODE_COUNT", node_count},
    {"CONVENE_APPNUM",
     [](const JobView& j) -> Value { return to_string(&j.program - j.spec.programs.data()); }},
    {"CONVENE_ATTEMPT", [](const JobView& j) -> Value { return to_string(j.spec.attempt); }},
    {"CONVENE_SOCKET",
     [](const JobView& j) -> Value { return socket_path_in(j.host.run_directory); }},
    {"CONVENE_WATCH",
     [](const RankView& r) -> Value {
       if (!r.shared.is_watched) return std::nullopt;
       return watch_record_prefix(r.shared.run_directory, r.shared.job_id) + to_string(r.rank);
     }},
    {"OMP_NUM_THREADS", threads, yields},
    {"PYTHONUNBUFFERED", one, yields},
    {"GFORTRAN_UNBUFFERED_PRECONNECTED", [](const JobView&) -> Value { return "y"; }, yields},
};

// Hydra, which is the launcher of MPICH, Intel MPI and MVAPICH 4. Their PMI clients read these.
constexpr Variable kHydra[] = {
    {"PMI_FD", [](const JobView&) -> Value { return to_string(kPmiDescriptor); }},
    {"PMI_RANK", rank},
    {"PMI_SIZE", size},
    {"PMI_SPAWNED", [](const JobView& j) { return when(j.spec.parent != 0, "1"); }},
    {"PMI_HOSTNAME",
     [](const JobView& j) -> Value { return j.job.tree->hosts[j.host.index].name; }},
    {"MPI_LOCALRANKID", local_rank},
    {"MPI_LOCALNRANKS", local_size},
};

// MVAPICH's mpirun_rsh. Wrappers and CUDA programs read these.
constexpr Variable kMvapich[] = {
    {"MV2_COMM_WORLD_RANK", rank},
    {"MV2_COMM_WORLD_SIZE", size},
    {"MV2_COMM_WORLD_LOCAL_RANK", local_rank},
    {"MV2_COMM_WORLD_LOCAL_SIZE", local_size},
};

// Open MPI's mpirun. Wrappers, Kokkos, Horovod, DeepSpeed and JAX read these.

Value open_mpi_local_rank(const RankView& r) {
  return when(r.binding.gpus.empty() || !r.shared.favour_torch, to_string(r.local_rank));
}

// Open MPI 4's mpirun refuses to start where this is set, and a job of one rank, as in an array, is
// often a script that calls it.
Value universe_size(const JobView& j) {
  return when(j.spec.size() > 1 || j.spec.environment.as_mpiexec, to_string(j.job.universe_size));
}

constexpr Variable kOpenMpi[] = {
    {"OMPI_COMM_WORLD_RANK", rank},
    {"OMPI_COMM_WORLD_SIZE", size},
    {"OMPI_COMM_WORLD_LOCAL_RANK", open_mpi_local_rank},
    {"OMPI_COMM_WORLD_LOCAL_SIZE", local_size},
    // It counts on from the ranks of a spawned job's parent, which this host may not know.
    {"OMPI_COMM_WORLD_NODE_RANK",
     [](const RankView& r) { return when(!r.shared.is_spawned, to_string(r.local_rank)); }},
    {"OMPI_UNIVERSE_SIZE", universe_size},
};

// What libpmix reads to find its server, and what MPI libraries need told when there is one.

Value pmix_server(const JobView& j) {
  return fmt::format("convene-server-{}.0;tcp4://127.0.0.1:{}", j.job.id, j.job.pmix_port);
}

constexpr Variable kPmix[] = {
    {"PMIX_NAMESPACE", [](const JobView& j) -> Value { return wire::job_name(j.job.id); }},
    {"PMIX_RANK", rank},
    {"PMIX_SERVER_URI2", pmix_server},
    {"PMIX_SERVER_URI21", pmix_server},
    {"PMIX_SERVER_URI3", pmix_server},
    {"PMIX_SERVER_URI4", pmix_server},
    {"PMIX_SERVER_URI41", pmix_server},
    {"PMIX_DSTORE_21_BASE_PATH",
     [](const JobView& j) { return when(!j.job.pmix_store.empty(), j.job.pmix_store); }},
    {"PMIX_GDS_MODULE",
     [](const JobView& j) -> Value { return j.job.pmix_store.empty() ? "hash" : "ds21,hash"; },
     yields},
    // Or libpmix would use munge where that runs.
    {"PMIX_SECURITY_MODE", [](const JobView&) -> Value { return "native"; }, yields},
    // Or MPICH 5 aborts on seeing both PMI and PMIx.
    {"MPIR_CVAR_PMI_VERSION", one, yields},
    // Or Open MPI 4 runs as singletons.
    {"OMPI_MCA_schizo", [](const JobView&) -> Value { return "ompi"; }, yields},
    {"OMPI_MCA_mpi_ft_enable", [](const JobView& j) { return when(j.spec.ulfm, "1"); }, yields},
    {"OMPI_MCA_mpi_yield_when_idle",
     [](const JobView& j) { return when(j.job.local.size() > j.host.cpus, "1"); }, yields},
    {"HWLOC_PLUGINS_PATH", [](const JobView& j) { return when(!j.job.needs_hwloc_plugins, ""); },
     yields},
};

// srun. Slurm's own values describe the step that started the daemons, with one task on each host.

Value tasks_per_node(const JobView& j) {
  return slurm_counts(ranks_per_node(j.spec.placement));
}

Value most_tasks_per_node(const JobView& j) {
  if (!j.users.contains("SLURM_NTASKS_PER_NODE")) return std::nullopt;
  return to_string(std::ranges::max(ranks_per_node(j.spec.placement)));
}

Value step_hosts(const JobView& j) {
  std::vector<std::string_view> names;
  for (const HostIndex host : j.spec.placement.nodes()) {
    names.emplace_back(j.job.tree->hosts[host].name);
  }
  return slurm_host_list(names);
}

Value local_ranks(const JobView& j) {
  std::vector<std::string> ranks;
  for (const Rank each : j.job.local) ranks.push_back(to_string(each));
  return join(ranks, ",");
}

// When it finds SLURM_TASKS_PER_NODE, Intel MPI does not ask for the layout, and fails in MPI_Init
// unless the ranks lie in equal blocks.
bool suits_intel_mpi(const JobView& j) {
  const auto [fewest, most] = std::ranges::minmax(ranks_per_node(j.spec.placement));
  return fewest == most && is_in_blocks(j.spec.placement);
}

constexpr Variable kSrun[] = {
    {"SLURM_PROCID", rank},
    {"SLURM_LOCALID", local_rank},
    {"SLURM_NODEID", node_rank},
    {"SLURM_GTIDS", local_ranks},
    {"SLURM_TASK_PID", Variable::Pid{}},
    {"SLURM_NTASKS", size},
    {"SLURM_NPROCS", size},
    {"SLURM_STEP_NUM_TASKS", size},
    {"SLURM_NNODES", node_count},
    {"SLURM_STEP_NUM_NODES", node_count},
    {"SLURM_STEP_NODELIST", step_hosts},
    {"SLURM_STEP_TASKS_PER_NODE", tasks_per_node},
    {"SLURM_NTASKS_PER_NODE", most_tasks_per_node},
    {"SLURM_TASKS_PER_NODE",
     [](const JobView& j) { return suits_intel_mpi(j) ? tasks_per_node(j) : Value(); }},
    {"SLURM_DISTRIBUTION",
     [](const JobView& j) { return when(is_in_blocks(j.spec.placement), "block"); }},
};

// torchrun. Lightning, Accelerate and DeepSpeed read these too.

// Scripts take it for a device's index, and a rank with GPUs of its own counts them from 0.
Value torch_local_rank(const RankView& r) {
  return to_string(r.binding.gpus.empty() ? r.local_rank : 0);
}

Value torch_run_id(const JobView& j) {
  return wire::job_id(j.host.tree_id, j.spec.first_attempt);
}

Value error_file(const RankView& r) {
  return torch_error_file(r.shared.run_directory, r.shared.job_id, r.rank);
}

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

// Gloo offers its peers whatever the host's name resolves to, and Debian makes that 127.0.1.1.
Value gloo_interface(const JobView& j) {
  if (j.job.node_count == 1 || !own_name_means_loopback()) return std::nullopt;
  for (const Interface& interface : list_interfaces()) {
    if (interface.address == j.host.address) return interface.name;
  }
  return std::nullopt;
}

constexpr Variable kTorchrun[] = {
    {"RANK", rank},
    {"WORLD_SIZE", size},
    {"ROLE_RANK", rank},
    {"ROLE_WORLD_SIZE", size},
    {"LOCAL_RANK", torch_local_rank},
    {"LOCAL_WORLD_SIZE", local_size},
    {"GROUP_RANK", node_rank},
    {"GROUP_WORLD_SIZE", node_count},
    {"TORCHELASTIC_RUN_ID", torch_run_id, yields},
    {"TORCHELASTIC_RESTART_COUNT",
     [](const JobView& j) -> Value { return to_string(j.spec.attempt); }},
    {"TORCHELASTIC_MAX_RESTARTS",
     [](const JobView& j) -> Value { return to_string(j.spec.max_restarts); }},
    {"TORCHELASTIC_USE_AGENT_STORE",
     [](const JobView& j) -> Value { return j.job.has_torch_store ? "True" : "False"; }, yields},
    {"TORCHELASTIC_ERROR_FILE", error_file, yields},
    {"MASTER_ADDR", [](const JobView& j) -> Value { return j.job.master_address; }, yields},
    {"MASTER_PORT", [](const JobView& j) -> Value { return to_string(j.job.master_port); }, yields},
    {"ROLE_NAME", [](const JobView&) -> Value { return "default"; }, yields},
    {"TORCH_NCCL_ASYNC_ERROR_HANDLING", one, yields},
    {"GLOO_SOCKET_IFNAME", gloo_interface, yields},
};

// jax.distributed.initialize() has no variables for a rank's number, but reads Open MPI's.

Value jax_coordinator(const JobView& j) {
  const std::string& address = j.job.master_address;
  const auto users_port = j.users.find("JAX_COORDINATOR_PORT");
  return fmt::format(
      "{}:{}", address.find(':') != std::string::npos ? '[' + address + ']' : address,
      users_port != j.users.end() ? users_port->second : to_string(jax_port(j.job.master_port)));
}

// Without it, JAX takes the device whose index is the local rank.
Value jax_devices(const RankView& r) {
  std::vector<std::string> indices(r.binding.gpus.size());
  for (std::size_t i = 0; i < indices.size(); ++i) indices[i] = to_string(i);
  return when(!indices.empty(), join(indices, ","));
}

constexpr Variable kJax[] = {
    // JAX asks only whether it is set. Open MPI 4 takes an empty one for none, as it must to spawn.
    {"OMPI_MCA_orte_hnp_uri", [](const JobView&) -> Value { return ""; }},
    {"JAX_COORDINATOR_ADDRESS", jax_coordinator, yields},
    {"JAX_LOCAL_DEVICE_IDS", jax_devices, yields},
};

}  // namespace
}  // namespace tables

std::vector<const Variable*> variables_for(const JobView& view) {
  std::vector<const Variable*> rows;
  const auto add = [&](std::span<const Variable> table) {
    for (const Variable& variable : table) rows.push_back(&variable);
  };
  add(tables::kConvene);
  add(tables::kHydra);
  add(tables::kMvapich);
  add(tables::kOpenMpi);
  if (view.job.pmix_port != 0) add(tables::kPmix);
  if (view.users.contains("SLURM_JOB_ID")) add(tables::kSrun);
  if (view.spec.torch) add(tables::kTorchrun);
  if (view.spec.torch) add(tables::kJax);
  return rows;
}

RankTemplate rank_template_of(const JobView& view) {
  const wire::EnvironmentPolicy& policy = view.spec.environment;
  const std::vector<std::uint32_t>& shares = view.spec.cpu_shares;
  const std::uint32_t share = shares.empty() ? std::max(view.host.cpus / view.job.local.size(), 1U)
                                             : shares[view.job.node_rank];
  return {.threads = policy.default_threads ? share : 0,
          .is_spawned = view.spec.parent != 0,
          .favour_torch = view.spec.torch && policy.favour_torch,
          .is_watched = view.spec.watch,
          .run_directory = view.host.run_directory,
          .job_id = view.job.id};
}

std::string torch_error_file(std::string_view run_directory, std::string_view job_id, Rank rank) {
  return fmt::format("{}/error-{}-{}.json", run_directory, job_id, rank);
}

}  // namespace convene::exec
