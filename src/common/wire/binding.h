// What a daemon asks of convene-topo on its standard input, and what comes back on its output.
#pragma once

#include "common/wire/codec.h"

namespace convene::wire {

struct BindingPolicy {
  std::string map_by;   // within a host: "package", "numa", "l3", "core", "hwthread", or none
  std::string bind_to;  // the same, or "none"
  std::uint32_t cpus_per_rank = 0;
  std::uint32_t gpus_per_rank = 0;
  bool rank_per_gpu = false;           // --ppn gpu
  std::uint32_t ranks_per_object = 0;  // of `map_by`, as in "ppr:2:package"
  bool optional = false;  // the scheduler asked, not the user: where it cannot be met, do not bind
  bool overload = false;  // ranks may share cores when there are too few

  bool uses_gpus() const { return rank_per_gpu || gpus_per_rank > 0; }
  // How many ranks a host takes then depends on its hardware.
  bool sets_rank_count() const { return rank_per_gpu || ranks_per_object > 0; }
  // Only then is hwloc loaded.
  bool needs_topology() const {
    return !map_by.empty() || (!bind_to.empty() && bind_to != "none") || cpus_per_rank > 0 ||
           gpus_per_rank > 0;
  }
  void fields(Fields& f) {
    f("map_by", map_by)("bind_to", bind_to)("cpus_per_rank", cpus_per_rank);
    f("gpus_per_rank", gpus_per_rank)("rank_per_gpu", rank_per_gpu);
    f("ranks_per_object", ranks_per_object)("optional", optional)("overload", overload);
  }
};

struct BindRequest {
  BindingPolicy policy;
  std::uint32_t ranks = 0;       // on this host
  CpuSet busy_cpus;              // to keep off; convene-topo adds the claims of other jobs
  std::vector<std::string> env;  // the ranks', for CUDA_VISIBLE_DEVICES and its kin
  bool dry_run = false;
  std::string claim_path;  // where to record the chosen CPUs; the daemon removes it after the job
  void fields(Fields& f) {
    f("policy", policy)("ranks", ranks)("busy_cpus", busy_cpus)("env", env)("dry_run", dry_run);
    f("claim_path", claim_path);
  }
};

struct RankBinding {
  CpuSet cpus;  // by the kernel's numbers; empty if the rank is not bound
  IndexSet numa_nodes;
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
  std::vector<RankBinding> ranks;  // by local rank
  std::uint32_t slots = 0;         // if the policy sets the count of ranks
  std::vector<CoreSummary> cores;  // the usable ones, in a dry run
  void fields(Fields& f) { f("error", error)("ranks", ranks)("slots", slots)("cores", cores); }
};

}  // namespace convene::wire
