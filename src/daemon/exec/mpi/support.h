#pragma once

#include "daemon/exec/mpi/linkage.h"
#include "daemon/exec/mpi/pmix_host.h"
#include "daemon/exec/mpi/segments.h"
#include "daemon/exec/mpi/topology_file.h"
#include "daemon/exec/mpi/watch.h"
#include "daemon/exec/services.h"

namespace convene::exec {

// What one job's MPI library needs on this host besides answers: a PMIx server, the topology,
// someone to remove its segments, and someone to notice that it never found convene.
class MpiSupport {
 public:
  MpiSupport(const Services& services, const core::Job& job);

  // Calls back when the ranks may start.
  void prepare(const core::Job& job, io::Callback on_ready);
  void describe(JobFacts& facts) const;
  void on_rank_started(Rank rank, pid_t pid);
  void on_front_event(const core::FrontEvent& event);
  // Call before a signal that ends these ranks. It may stop them, so SIGKILL or SIGCONT must
  // follow.
  void before_ending(const std::vector<pid_t>& ranks);
  // Call once the job's connections have been closed.
  void finish(io::Callback on_finished);
  // What to tell the user, should no rank on any host turn out to have joined.
  std::string diagnosis();

 private:
  void on_inspected(const Linkage& linkage);
  void on_pmix_ready(std::string_view shared_store);
  std::vector<std::string> pmix_environment() const;
  void consider_sharing_topology(Rank asker);
  bool any_joined() const;

  const Services& services_;
  const JobNumber number_;
  const std::string id_;
  PmixHost pmix_;
  std::optional<MpiSegments> segments_;
  std::string shared_store_;
  std::optional<TopologyFile> topology_;

  // Reading the program's file can hang, so the job may end first. It then lets go of this.
  std::shared_ptr<MpiSupport*> inspection_;
  Linkage linkage_;  // of the first program
  bool has_one_program_ = true;
  bool may_share_store_ = false;
  bool may_use_terminals_ = false;
  bool names_a_shell_ = false;
  pid_t watched_ = 0;
  io::Timer watch_due_;
  std::optional<MpiWatch> watch_;

  io::Callback on_ready_;
};

}  // namespace convene::exec
