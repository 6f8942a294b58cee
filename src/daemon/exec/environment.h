// The variables that a rank starts with. docs/running.md and docs/mpi.md list them.
#pragma once

#include "daemon/core/job.h"

namespace convene::exec {

// What the daemon knows of its own host.
struct HostFacts {
  std::string tree_id;
  HostIndex index = 0;
  std::string run_directory;
  std::uint32_t cpus = 1;
  std::string address;  // at which other hosts reach this one, once that is known
};

// What is the same for all of a job's ranks on this host.
struct JobFacts {
  std::string id;
  std::uint32_t local_size = 0;
  std::uint32_t node_rank = 0;
  std::uint32_t node_count = 0;
  std::string master_address;
  std::uint16_t master_port = 0;
  std::uint16_t pmix_port = 0;  // 0 if there is no loopback interface to listen on
  std::string pmix_store;       // the directory of libpmix's shared-memory store, if there is one
  bool needs_hwloc_plugins = true;
};

class Environment {
 public:
  Environment(const wire::JobSpec& spec, const wire::Program& program, const HostFacts& host,
              const JobFacts& job, const wire::RankBinding& any_binding);

  const std::vector<std::string>& shared() const { return shared_; }
  // None of these names is in `shared`.
  std::vector<std::string> of_rank(Rank rank, std::uint32_t local_rank,
                                   const wire::RankBinding& binding) const;

 private:
  std::vector<std::string> shared_;
  std::vector<std::string> rank_names_;
  std::vector<std::string> local_rank_names_;
  std::uint32_t default_threads_ = 0;  // 0 if the user has chosen
};

// The launcher's variables as they apply on this host, with the program's own over them.
std::vector<std::string> users_environment(const wire::JobSpec& spec, const wire::Program& program,
                                           const HostFacts& host);

std::string working_directory(const wire::JobSpec& spec, const wire::Program& program);

}  // namespace convene::exec
