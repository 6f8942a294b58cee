#include <algorithm>

#include "daemon/core/attributes.h"
#include "daemon/exec/rank_start.h"

namespace convene::exec {

JobFacts facts_of(const core::Job& job, const Services& services) {
  const std::vector<HostIndex> nodes = job.spec.placement.nodes();
  const auto here = std::ranges::find(nodes, services.host.index);
  const std::shared_ptr<const wire::TreeSpec> tree = services.core().context().tree;
  JobFacts facts{.id = wire::job_id(services.host.tree_id, job.number()),
                 .local = job.local,
                 .node_rank = static_cast<std::uint32_t>(here - nodes.begin()),
                 .node_count = static_cast<std::uint32_t>(nodes.size()),
                 .universe_size = core::universe_size_of(*tree, job.spec),
                 .tree = tree,
                 .master_address = job.spec.master_address,
                 .master_port = job.spec.master_port};
  if (job.spec.torch && facts.master_port == 0) {
    facts.master_address = "127.0.0.1";
    facts.master_port = services.master_ports.reserve(job.number());
  }
  return facts;
}

}  // namespace convene::exec
