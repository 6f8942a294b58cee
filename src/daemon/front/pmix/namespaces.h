#pragma once

#include <map>
#include <vector>

#include "daemon/front/pmix/daemon_link.h"
#include "daemon/front/pmix/info.h"

namespace convene::pmix {

// Tells libpmix about jobs. This process serves one; it learns of others when ranks name them.
class Namespaces {
 public:
  using Then = std::function<void(pmix_status_t)>;

  explicit Namespaces(DaemonLink& link) : link_(link) {}

  // These two may be called from any thread. A name that is not of this tree gives 0.
  std::string name_of(JobNumber job) const;
  JobNumber job_of(std::string_view name) const;

  // Registers this process's own job and its local ranks. Open MPI keeps its files in `directory`.
  void register_own(const std::string& directory);
  // Calls `then` once libpmix knows all of `jobs`, or one of them turns out not to exist.
  void require(std::vector<JobNumber> jobs, Then then);
  bool knows(JobNumber job) const { return maps_.contains(job); }
  const wire::JobMap& map_of(JobNumber job) const { return maps_.at(job); }
  // NAME=VALUE, with which a spawned job's servers give out this job's transport key.
  std::string transport_key_for_children() const;

 private:
  void register_other(wire::JobMap map);
  void describe_job(const wire::JobMap& map, InfoList& info) const;

  DaemonLink& link_;
  std::map<JobNumber, wire::JobMap> maps_;
};

}  // namespace convene::pmix
