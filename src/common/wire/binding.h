// What a daemon asks of convene-topo on its standard input, and what comes back on its output.
#pragma once

#include "common/wire/environment.h"

namespace convene::wire {

// The GPUs that a scheduler would give each of its own tasks. They do not move the rank.
struct TaskGpus {
  RankSet ranks;               // those that it holds for
  std::uint32_t per_task = 0;  // these two deal a host's GPUs in order
  std::uint32_t tasks_per_gpu = 0;
  bool closest = false;       // a task gets all that are near its CPUs, where that is known
  std::vector<IndexSet> map;  // the GPUs of each local rank, going round
  void fields(Fields& f) {
    f("ranks", ranks)("per_task", per_task)("tasks_per_gpu", tasks_per_gpu)("closest", closest);
    f("map", map);
  }
};

// A location names CPUs as hwloc's tools do: "core:0-3" and "package:1.core:all" by the parts'
// logical numbers, or "0-3,8" by the kernel's. Several may stand together, with spaces between.
struct BindingPolicy {
  static constexpr std::uint32_t kEvenDomains = UINT32_MAX;

  std::string map_by;   // within a host: "package", "numa", "l3", "core", "hwthread", or none
  std::string bind_to;  // the same, or "none"
  std::string rank_by;  // ranks are renumbered to go round these parts
  std::uint32_t cpus_per_rank = 0;
  std::uint32_t ranks_per_object = 0;  // of `map_by`, as in "ppr:2:package"
  std::string slot_part;  // "core" or "hwthread": a host without a slot count has one for each
  // Each rank has one of the host's domains of so many consecutive hardware threads.
  std::uint32_t domain_cpus = 0;
  std::string cpu_set;               // a location within which the job stays
  std::vector<std::string> cpu_map;  // a location for each local rank, going round; "" is unbound
  bool cpu_map_is_global = false;    // it has one for each rank of the job instead
  bool membind = false;              // memory too is bound, to the NUMA nodes of the CPUs
  bool optional = false;  // a default, not the user's wish: where it cannot be met, do not bind
  bool overload = false;  // ranks may share cores when there are too few

  std::uint32_t gpus_per_rank = 0;
  bool rank_per_gpu = false;        // --ppn gpu
  std::vector<TaskGpus> task_gpus;  // no two have ranks on the same host

  bool uses_gpus() const { return rank_per_gpu || gpus_per_rank > 0 || !task_gpus.empty(); }
  // How many ranks a host takes then depends on its hardware.
  bool sets_rank_count() const {
    return rank_per_gpu || ranks_per_object > 0 || !slot_part.empty();
  }
  bool binds_cpus() const {
    return !map_by.empty() || (!bind_to.empty() && bind_to != "none") || cpus_per_rank > 0 ||
           domain_cpus > 0 || !cpu_set.empty() || !cpu_map.empty();
  }
  // Only then is hwloc loaded.
  bool needs_topology() const { return binds_cpus() || uses_gpus(); }
  void fields(Fields& f) {
    f("map_by", map_by)("bind_to", bind_to)("rank_by", rank_by)("cpus_per_rank", cpus_per_rank);
    f("ranks_per_object", ranks_per_object)("domain_cpus", domain_cpus)("cpu_set", cpu_set);
    f("cpu_map", cpu_map)("cpu_map_is_global", cpu_map_is_global)("membind", membind);
    f("slot_part", slot_part)("optional", optional)("overload", overload);
    f("gpus_per_rank", gpus_per_rank)("rank_per_gpu", rank_per_gpu)("task_gpus", task_gpus);
  }
  // The policy as the host that runs `ranks` needs it, with nothing about the other ranks.
  BindingPolicy for_ranks(const RankSet& ranks) const {
    BindingPolicy own = *this;
    std::erase_if(own.task_gpus, [&](const TaskGpus& one) { return !one.ranks.intersects(ranks); });
    if (!cpu_map_is_global || cpu_map.empty()) return own;
    own.cpu_map_is_global = false;
    own.cpu_map.clear();
    for (const std::uint32_t rank : ranks) own.cpu_map.push_back(cpu_map[rank % cpu_map.size()]);
    return own;
  }
};

// What jobs have of a host.
struct Claim {
  CpuSet cpus;                    // ranks are bound to these
  CpuSet reserved_cpus;           // those of them that a rank has to itself
  std::vector<std::string> gpus;  // by a name that does not depend on the job's environment

  void add(const Claim& other) {
    cpus.add(other.cpus);
    reserved_cpus.add(other.reserved_cpus);
    gpus.insert(gpus.end(), other.gpus.begin(), other.gpus.end());
  }
  void fields(Fields& f) { f("cpus", cpus)("reserved_cpus", reserved_cpus)("gpus", gpus); }
};

struct BindRequest {
  BindingPolicy policy;
  std::uint32_t ranks = 0;       // on this host; with none, only `slots` is worked out
  Claim busy;                    // taken last; convene-topo adds the claims of the user's runs
  Claim held;                    // by the tree's other jobs: its GPUs and reserved CPUs are out
  std::vector<std::string> env;  // the ranks', for CUDA_VISIBLE_DEVICES and its kin
  // In a query, `env` is the launcher's. The daemon makes the ranks' from it and from these.
  EnvironmentPolicy environment;
  std::vector<std::string> program_env;
  std::vector<std::string> program_unset;
  bool dry_run = false;
  std::string claim_path;  // where to record the claim; the daemon removes it after the job
  void fields(Fields& f) {
    f("policy", policy)("ranks", ranks)("busy", busy)("held", held)("env", env);
    f("environment", environment)("program_env", program_env)("program_unset", program_unset);
    f("dry_run", dry_run)("claim_path", claim_path);
  }
};

struct RankBinding {
  CpuSet cpus;          // by the kernel's numbers; empty if the rank is not bound
  IndexSet numa_nodes;  // those of the CPUs, if memory is to be bound or in a dry run
  std::vector<std::string> env;
  std::string locality;           // as PMIX_LOCALITY_STRING has it
  std::vector<std::string> gpus;  // as `env` names them
  void fields(Fields& f) {
    f("cpus", cpus)("numa_nodes", numa_nodes)("env", env)("locality", locality)("gpus", gpus);
  }
};

struct CoreSummary {
  std::uint32_t index = 0;
  std::uint32_t package = 0;
  std::uint32_t numa = 0;
  CpuSet cpus;
  void fields(Fields& f) { f("index", index)("package", package)("numa", numa)("cpus", cpus); }
};

struct BindResult {
  std::string error;
  bool must_wait = false;          // the error lasts only while other jobs hold what they do
  std::vector<RankBinding> ranks;  // by local rank
  Claim claim;
  std::uint32_t slots = 0;         // if the policy sets the count of ranks; it may be 0
  std::vector<CoreSummary> cores;  // the usable ones, in a dry run
  void fields(Fields& f) {
    f("error", error)("must_wait", must_wait)("ranks", ranks)("claim", claim)("slots", slots);
    f("cores", cores);
  }
};

}  // namespace convene::wire
