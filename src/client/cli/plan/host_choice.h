#pragma once

#include "client/cli/plan/exclusions.h"
#include "common/hosts/allocation.h"
#include "common/hosts/host_names.h"
#include "common/placer/placer.h"
#include "common/wire/launchers.h"

namespace convene {

// The hosts that the options and the allocation choose, each with its place in the tree.
class HostChoice {
 public:
  HostChoice(const HostOptions& options, const std::vector<wire::Program>& programs);

  // A program's own hosts, or else the job's, in the order in which they were listed.
  const std::vector<Capacity>& common() const { return common_; }
  const std::vector<std::vector<Capacity>>& of_programs() const { return own_; }
  // What the allocation gives each task, if its slots are the ones in use.
  std::uint32_t cpus_per_task() const;
  // Null unless srun starts the daemons.
  const Allocation* slurm() const {
    return allocation_ && wire::launcher_traits(tree_.launcher).is_job_step ? &*allocation_
                                                                            : nullptr;
  }
  const wire::TreeSpec& tree() const { return tree_; }
  const Exclusions& exclusions() const { return exclusions_; }

 private:
  std::vector<ListedHost> hosts_of(const HostList& list) const;
  std::vector<ListedHost> list_common_hosts() const;
  std::vector<ListedHost> narrow(std::vector<ListedHost> hosts);
  std::vector<ListedHost> split_off_spares(std::vector<ListedHost>& hosts) const;
  void choose_launcher(const std::vector<std::vector<ListedHost>>& groups);
  std::vector<Capacity> enrol(const std::vector<ListedHost>& hosts);
  HostIndex index_of(const ListedHost& host);
  bool is_local(const ListedHost& host);

  const HostOptions& options_;
  std::optional<Allocation> allocation_;
  Exclusions exclusions_;
  ThisHost this_host_;
  wire::TreeSpec tree_;
  std::unordered_map<std::string, HostIndex> indices_;
  std::vector<Capacity> common_;
  std::vector<std::vector<Capacity>> own_;
};

}  // namespace convene
