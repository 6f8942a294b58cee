#include "daemon/core/attributes.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace convene::core {
namespace {

std::optional<std::string> job_attribute(const Context& context, const wire::JobSpec& spec,
                                         std::string_view name) {
  if (name == "job") return wire::job_id(context.tree_id, spec.number);
  if (name == "parent_job" && spec.parent != 0) return wire::job_id(context.tree_id, spec.parent);
  if (name == "size") return std::to_string(spec.size());
  if (name == "universe_size") return std::to_string(universe_size_of(*context.tree, spec));
  if (name == "node_count") return std::to_string(spec.placement.hosts().size());
  if (name == "program_count") return std::to_string(spec.programs.size());
  if (name == "process_map") return process_map_of(spec.placement);
  return std::nullopt;
}

std::optional<std::string> rank_attribute(const Context& context, const Job& job, Rank rank,
                                          std::string_view name) {
  const Placement& placement = job.spec.placement;
  const HostIndex host = placement.host_of(rank);
  if (name == "host") return context.name_of(host);
  if (name == "node_rank") return std::to_string(placement.by_node_rank().host_of(rank));
  if (name == "local_rank") return std::to_string(placement.ranks_on(host).index_of(rank));
  if (name == "local_size") return std::to_string(placement.ranks_on(host).size());
  if (name == "local_peers") return placement.ranks_on(host).to_string();
  if (name == "appnum") return std::to_string(job.spec.program_of(rank));
  if (!job.local.contains(rank)) return std::nullopt;
  if (name == "cpus") return job.at(rank).binding.cpus.to_string();
  if (name == "locality") return job.at(rank).binding.locality;
  return std::nullopt;
}

}  // namespace

wire::Reply attribute_of(const Context& context, const Job& job, Rank rank, std::string_view name) {
  if (wire::Reply refusal = job.check_rank(rank); refusal.failed()) return refusal;
  auto value = job_attribute(context, job.spec, name);
  if (!value) value = rank_attribute(context, job, rank, name);
  if (value) return {.value = Bytes(std::move(*value))};
  return {Status::not_found,
          fmt::format("rank {} has no attribute '{}' here", rank, printable(name.substr(0, 64)))};
}

std::string process_map_of(const Placement& placement) {
  const Placement by_node = placement.by_node_rank();
  std::string text = "(vector";
  for (const Placement::Block& block : by_node.blocks()) {
    text += fmt::format(",({},{},{})", block.first_host, block.hosts, block.ranks_each);
  }
  return text + ")";
}

std::uint32_t universe_size_of(const wire::TreeSpec& tree, const wire::JobSpec& spec) {
  if (spec.universe_size > 0) return spec.universe_size;
  std::uint64_t slots = 0;
  for (const wire::Host& host : tree.hosts) slots += host.spare ? 0 : host.slots;
  return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(slots, spec.size(), limits::kRanks));
}

wire::JobMap map_of(const wire::TreeSpec& tree, const wire::JobSpec& spec) {
  wire::JobMap map{.job = spec.number,
                   .parent = spec.parent,
                   .parent_rank = spec.parent_rank,
                   .placement = spec.placement,
                   .program_sizes = spec.program_sizes(),
                   .universe_size = universe_size_of(tree, spec)};
  for (const HostIndex host : spec.placement.nodes()) {
    map.node_names.push_back(tree.hosts[host].name);
  }
  return map;
}

}  // namespace convene::core
