#include "client/cli/torchrun/hosts.h"

#include <algorithm>

#include "client/cli/torchrun/meeting.h"
#include "client/cli/torchrun/python.h"
#include "client/cli/torchrun/words.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/hosts/allocation.h"
#include "common/os/system.h"
#include "common/os/this_process.h"
#include "common/wire/launchers.h"

namespace convene::torchrun {
namespace {

struct NodeRange {
  std::uint32_t least = 1;
  std::uint32_t most = 1;
};

NodeRange read_node_range(const Arguments& line) {
  const std::string text = line.text("--nnodes", "1");
  const std::vector<std::string_view> parts = split(text, ':');
  const NodeRange range{parse_number<std::uint32_t>(trim(parts.front())).value_or(0),
                        parse_number<std::uint32_t>(trim(parts.back())).value_or(0)};
  if (parts.size() > 2 || range.least == 0 || range.least > range.most ||
      range.most > limits::kRanks) {
    fail("--nnodes needs a number of hosts, or a range such as 2:4, not '{}'", excerpt(text));
  }
  return range;
}

// `is_on_own_host`: the ranks run where this command does, so what it finds here holds for them.
void read_ranks_per_host(const Arguments& line, bool is_on_own_host, RunOptions& options) {
  const std::string word = line.text("--nproc-per-node", "1");
  std::uint32_t& count = options.hosts.ranks_per_host;
  if (word == "gpu") {
    options.job.binding.rank_per_gpu = true;
  } else if (word == "cpu") {
    count = is_on_own_host ? usable_cpu_count() : 0;
  } else if (word[0] < 'a') {
    count = line.number("--nproc-per-node", 1, 1, limits::kRanks);
  } else if (!is_on_own_host) {
    fail("--nproc-per-node {} cannot be told for the allocation's hosts\ngive gpu, cpu or a number",
         excerpt(word));
  } else if (const auto devices = ask_torch_for_rank_count(word); devices || word == "auto") {
    count = devices.value_or(usable_cpu_count());
  } else {
    fail("--nproc-per-node takes a number, gpu, cpu or auto, not '{}'", excerpt(word));
  }
}

void use_this_host(const Arguments& line, RunOptions& options) {
  options.hosts.lists = {host_name()};
  // It starts nothing here, where srun would make a step.
  options.hosts.launcher = wire::kSshLauncher.name;
  if (const auto address = fixed_master_address(line)) {
    options.job.programs.front().env = {"MASTER_ADDR=" + address->host,
                                        fmt::format("MASTER_PORT={}", address->port)};
  }
}

void use_allocation(const Allocation& allocation, NodeRange nodes, HostOptions& hosts) {
  if (parse_number<std::uint32_t>(variable_or("SLURM_STEP_NUM_TASKS")) > 1U) {
    fail(
        "srun has started this on several hosts, but the line does not say where they meet\n"
        "leave out srun, or give --rdzv-backend c10d --rdzv-endpoint HOST");
  }
  const auto size = static_cast<std::uint32_t>(allocation.hosts.hosts().size());
  if (size < nodes.least) {
    fail("--nnodes asks for {} hosts, but the allocation has {}", nodes.least, size);
  }
  hosts.host_count = std::min(size, nodes.most);
}

}  // namespace

void read_hosts(const Arguments& line, RunOptions& options) {
  read_ports_of_site(options.hosts);
  const NodeRange nodes = read_node_range(line);
  if (line.has("--standalone") && nodes.least > 1) {
    fail("--standalone runs on one host, so it cannot go with --nnodes {}", nodes.least);
  }
  if (nodes.most == 1 || line.has("--standalone")) {
    use_this_host(line, options);
    return read_ranks_per_host(line, true, options);
  }
  if (nodes.least < nodes.most) options.job.min_hosts = nodes.least;
  const bool is_copy = says_where_to_meet(line);
  if (is_copy) {
    options.hosts.host_count = nodes.most;
    read_meeting(line, options);
  } else if (const auto allocation = find_allocation(current_environment())) {
    use_allocation(*allocation, nodes, options.hosts);
    if (line.number("--max-restarts", 0, 0) == 0) options.job.min_hosts = 0;
  } else {
    fail(
        "--nnodes asks for several hosts, but there is no allocation and no place to meet\n"
        "run this on each host with --rdzv-backend c10d --rdzv-endpoint HOST,\n"
        "or once as `convene run -H HOST,HOST python SCRIPT`");
  }
  read_ranks_per_host(line, is_copy, options);
}

}  // namespace convene::torchrun
