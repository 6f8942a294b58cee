#include "client/cli/launch/placement_options.h"

#include <cstdlib>

#include "client/cli/launch/rankfile.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

void refuse_together(const Arguments& arguments, std::string_view option,
                     std::initializer_list<std::string_view> others) {
  for (const std::string_view other : others) {
    if (arguments.has(option) && arguments.has(other)) {
      fail("{} places each rank itself, so it cannot go with {}", option, other);
    }
  }
}

// The hosts judge the rest, since only they know their parts.
std::string location_in(std::string_view option, std::string_view text) {
  std::vector<std::string> items;
  for (const std::string_view item : split(text, ',')) items.emplace_back(trim(item));
  std::string location = join(items, ",");
  if (location.empty()) fail("{} needs CPUs, such as 0-3,8 or core:0-3", option);
  return location;
}

void read_explicit_cpus(const Arguments& arguments, RunOptions& options) {
  wire::BindingPolicy& binding = options.job.binding;
  refuse_together(arguments, "--cpu-map", {"--bind-to", "--cpus-per-rank", "--rankfile"});
  refuse_together(arguments, "--rankfile",
                  {"--bind-to", "--cpus-per-rank", "--map-by", "--rank-by", "--ppn", "-N"});
  if (arguments.has("--cpu-set")) {
    binding.cpu_set = location_in("--cpu-set", arguments.text("--cpu-set"));
  }
  if (arguments.has("--cpu-map")) {
    if (!binding.map_by.empty() || !binding.rank_by.empty()) {
      fail("--cpu-map places each rank itself, so --map-by and --rank-by can only name node");
    }
    const std::string map = arguments.text("--cpu-map");
    for (const std::string_view entry : split(map, '/')) {
      binding.cpu_map.push_back(location_in("each entry of --cpu-map", entry));
    }
  }
  if (arguments.has("--rankfile")) apply_rankfile(arguments.text("--rankfile"), options);
}

// sbatch's -m. Within a step the variable only describes how that step came out.
void follow_slurm_distribution(const Arguments& arguments, HostOptions& hosts) {
  const auto value_of = [](const char* name) -> std::string {
    const char* value = getenv(name);
    return value != nullptr ? value : "";
  };
  const std::string whole = value_of("SLURM_DISTRIBUTION");
  const std::string how = whole.substr(0, whole.find_first_of(":,="));
  if (how.empty() || value_of("SLURM_JOB_ID").empty()) return;
  if (parse_number<std::int32_t>(value_of("SLURM_STEP_ID")) >= 0) return;
  for (const char* own : {"--map-by", "--rank-by", "--rankfile", "--hosts", "--hostfile"}) {
    if (arguments.has(own)) return;
  }
  if (how == "cyclic") {
    hosts.round_robin = true;
  } else if (how == "arbitrary" && !value_of("SLURM_HOSTFILE").empty()) {
    hosts.file.add_file(value_of("SLURM_HOSTFILE"));
    hosts.in_order = true;
  } else if (how == "arbitrary" || how == "plane") {
    fail(
        "cannot follow Slurm's distribution '{}'\n"
        "place the ranks with --map-by or --rankfile, or unset SLURM_DISTRIBUTION",
        excerpt(whole));
  }
}

}  // namespace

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
  follow_slurm_distribution(arguments, options.hosts);
  binding.bind_to = arguments.choice("--bind-to");
  const std::string rank_by = arguments.choice("--rank-by");
  if (rank_by != "node") binding.rank_by = rank_by;
  if (!rank_by.empty()) {
    options.hosts.rank_order = rank_by == "node" ? RankOrder::round_hosts : RankOrder::by_host;
  }
  binding.cpus_per_rank = arguments.number("--cpus-per-rank");
  binding.gpus_per_rank = arguments.number("--gpus-per-rank");
  read_explicit_cpus(arguments, options);
  binding.membind = arguments.has("--membind");
  const bool is_bound = binding.binds_cpus() || binding.gpus_per_rank > 0;
  if (binding.membind && (!is_bound || (binding.bind_to == "none" && binding.cpu_set.empty()))) {
    fail("--membind needs ranks that are bound: add --bind-to or --cpus-per-rank");
  }
  if (!binding.rank_by.empty() && !is_bound) {
    fail("--rank-by {} needs ranks that are bound: add --bind-to or --map-by", binding.rank_by);
  }
  options.dry_run = arguments.has("--dry-run");
  options.json = arguments.has("--json");
}

}  // namespace convene
