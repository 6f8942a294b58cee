#include "client/cli/plan/plan.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/plan/host_choice.h"
#include "client/cli/plan/task_resources.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

// Programs that share hosts. They take their ranks in turn from one deal.
struct Table {
  std::vector<Capacity> hosts;
  std::vector<wire::Program*> programs;
  std::vector<HostIndex> dealt;
  std::size_t taken = 0;
};

// Programs without a count share the slots that the others leave, and have at least one rank.
std::uint32_t settle_counts(const Table& table) {
  std::uint64_t ranks = 0;
  std::uint64_t uncounted = 0;
  for (const wire::Program* program : table.programs) {
    ranks += program->count;
    uncounted += program->count == 0 ? 1 : 0;
  }
  const std::uint64_t slots = total_slots(table.hosts);
  for (wire::Program* program : table.programs) {
    if (program->count > 0) continue;
    const std::uint64_t left = slots - std::min(ranks, slots);
    const std::uint64_t count = std::max<std::uint64_t>((left + uncounted - 1) / uncounted, 1);
    program->count = static_cast<std::uint32_t>(count);
    ranks += count;
    --uncounted;
  }
  if (ranks > limits::kRanks)
    fail("a job can have at most {} ranks, not {}", limits::kRanks, ranks);
  return static_cast<std::uint32_t>(ranks);
}

Dealing dealing_of(const HostOptions& options) {
  if (options.round_robin) return Dealing::round_robin;
  if (options.wrap) return Dealing::wrap;
  return options.host_count > 0 && options.ranks_per_host == 0 ? Dealing::spread : Dealing::fill;
}

void deal(Table& table, const HostOptions& options, const wire::BindingPolicy& binding) {
  const std::uint32_t ranks = settle_counts(table);
  const std::uint64_t slots = total_slots(table.hosts);
  const bool is_bounded =
      (options.ranks_per_host > 0 && !options.wrap) || binding.sets_rank_count();
  if (is_bounded && ranks > slots) {
    const std::string rule =
        binding.rank_per_gpu ? "one for each GPU"
        : binding.ranks_per_object > 0
            ? fmt::format("{} per {}", binding.ranks_per_object, binding.map_by)
            : fmt::format("{} per host", options.ranks_per_host);
    fail("{} ranks were asked for, but at {} there is room for only {} on {}", ranks, rule, slots,
         counted(table.hosts.size(), "host"));
  }
  table.dealt = deal_ranks(table.hosts, ranks, dealing_of(options));
}

void replace_slots(std::vector<Capacity>& hosts, const std::vector<std::uint32_t>& slots) {
  for (Capacity& host : hosts) {
    host.slots = std::min(slots.at(host.host), host.max_slots.value_or(UINT32_MAX));
  }
}

// `slots`, if it is not empty, replaces those of the lists.
void place(const HostChoice& choice, const HostOptions& options,
           const std::vector<std::uint32_t>& slots, wire::JobSpec& job) {
  std::vector<Table> tables = {{choice.common()}};
  std::vector<std::size_t> table_of;
  for (wire::Program& program : job.programs) {
    if (!program.hosts.empty()) tables.push_back({choice.of_program(table_of.size())});
    table_of.push_back(program.hosts.empty() ? 0 : tables.size() - 1);
    tables[table_of.back()].programs.push_back(&program);
  }
  for (Table& table : tables) {
    if (table.programs.empty()) continue;
    if (!slots.empty()) replace_slots(table.hosts, slots);
    deal(table, options, job.binding);
  }
  job.placement = {};
  for (std::size_t i = 0; i < job.programs.size(); ++i) {
    Table& table = tables[table_of[i]];
    for (std::uint32_t rank = 0; rank < job.programs[i].count; ++rank) {
      job.placement.append(table.dealt[table.taken++], 1);
    }
  }
}

}  // namespace

wire::TreeSpec plan_tree(const HostOptions& options) {
  const HostChoice choice(options, {});
  choice.exclusions().warn_of_unmatched();
  return choice.tree();
}

wire::TreeSpec plan_job(const HostOptions& options, wire::JobSpec& job) {
  const HostChoice choice(options, job.programs);
  choice.exclusions().warn_of_unmatched();
  wire::TreeSpec tree = choice.tree();
  for (wire::Host& host : tree.hosts) host.slot_per_cpu = false;
  if (job.binding.sets_rank_count()) return tree;
  place(choice, options, {}, job);
  apply_task_resources(choice, job);
  return tree;
}

void place_on_slots(const HostOptions& options, const std::vector<std::uint32_t>& slots,
                    wire::JobSpec& job) {
  place(HostChoice(options, job.programs), options, slots, job);
}

std::vector<std::string> hosts_of_ranks(const HostOptions& options) {
  wire::JobSpec job{.programs = {{}}};
  const HostChoice choice(options, job.programs);
  place(choice, options, {}, job);
  std::vector<std::string> names;
  for (Rank rank = 0; rank < job.size(); ++rank) {
    names.push_back(choice.tree().hosts[job.placement.host_of(rank)].name);
  }
  return names;
}

}  // namespace convene
