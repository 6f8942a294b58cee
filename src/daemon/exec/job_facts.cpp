#include <algorithm>

#include "common/base/text.h"
#include "common/os/network.h"
#include "daemon/core/attributes.h"
#include "daemon/exec/rank_start.h"
#include "daemon/exec/torch/store.h"

namespace convene::exec {
namespace {

// An address or a port of the user's own is for rank 0 to listen on.
bool wants_torch_store(const wire::JobSpec& spec, const HostFacts& host) {
  if (!spec.torch || !spec.environment.torch_store || spec.size() == 1) return false;
  return std::ranges::none_of(spec.programs, [&](const wire::Program& program) {
    const std::vector<std::string> users = users_environment(spec, program, host);
    constexpr char kSwitch[] = "TORCHELASTIC_USE_AGENT_STORE";
    return find_variable(users, "MASTER_ADDR") || find_variable(users, "MASTER_PORT") ||
           find_variable(users, kSwitch).value_or("True") != "True" ||
           std::ranges::count(program.unset, kSwitch) > 0;
  });
}

// If that fails, rank 0 is left to try, and to say what is wrong with the port.
bool start_torch_store(const wire::JobSpec& spec, const JobFacts& facts, const Services& services) {
  Fd listener = listen_on(facts.master_address, facts.master_port);
  if (!listener) return false;
  const auto complain = [&services, run = spec.run](const std::string& problem) {
    services.core().tell_root(
        wire::Notice{run, "PyTorch's store turned a caller away: " + problem});
  };
  services.master_ports.keep(
      spec.number,
      std::make_shared<torch::Store>(services.loop, std::move(listener), spec.size(), complain));
  return true;
}

}  // namespace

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
  facts.has_torch_store = wants_torch_store(job.spec, services.host) &&
                          (!job.local.contains(0) || start_torch_store(job.spec, facts, services));
  return facts;
}

}  // namespace convene::exec
