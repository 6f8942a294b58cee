#include "client/cli/launch/placement_options.h"

namespace convene {

void read_placement(const Arguments& arguments, RunOptions& options) {
  wire::BindingPolicy& binding = options.job.binding;
  if (arguments.text("--ppn") == "gpu") {
    binding.rank_per_gpu = true;
  } else {
    options.hosts.ranks_per_host = arguments.number("--ppn", 0, 1, limits::kRanks);
  }
  const std::string map_by = arguments.choice("--map-by");
  options.hosts.round_robin = map_by == "node";
  if (map_by != "node") binding.map_by = map_by;
  binding.bind_to = arguments.choice("--bind-to");
  binding.cpus_per_rank = arguments.number("--cpus-per-rank");
  binding.gpus_per_rank = arguments.number("--gpus-per-rank");
  options.dry_run = arguments.has("--dry-run");
  options.json = arguments.has("--json");
}

}  // namespace convene
