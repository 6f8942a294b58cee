#include "common/placer/placer.h"

#include <algorithm>
#include <unordered_map>

#include "common/base/error.h"
#include "common/base/text.h"

namespace convene {
namespace {

// Programs that share hosts. They take their ranks in turn from one deal.
struct Table {
  const std::vector<Capacity>* hosts;
  std::vector<wire::Program*> programs;
  std::vector<HostIndex> dealt;
  std::size_t taken = 0;
};

std::uint32_t settle_counts(const Table& table) {
  std::uint64_t ranks = 0;
  std::uint64_t uncounted = 0;
  for (const wire::Program* program : table.programs) {
    ranks += program->count;
    uncounted += program->count == 0 ? 1 : 0;
  }
  const std::uint64_t slots = total_slots(*table.hosts);
  for (wire::Program* program : table.programs) {
    if (program->count > 0) continue;
    const std::uint64_t left = slots - std::min(ranks, slots);
    const std::uint64_t count = std::max<std::uint64_t>((left + uncounted - 1) / uncounted, 1);
    program->count = static_cast<std::uint32_t>(count);
    ranks += count;
    --uncounted;
  }
  if (ranks > limits::kRanks) {
    fail("a job can have at most {} ranks, not {}", limits::kRanks, ranks);
  }
  return static_cast<std::uint32_t>(ranks);
}

void deal(Table& table, const std::string& limit, Dealing dealing) {
  const std::uint32_t ranks = settle_counts(table);
  const std::uint64_t slots = total_slots(*table.hosts);
  if (!limit.empty() && ranks > slots) {
    fail("{} ranks were asked for, but at {} there is room for only {} on {}", ranks, limit, slots,
         counted(table.hosts->size(), "host"));
  }
  table.dealt = deal_ranks(*table.hosts, ranks, dealing);
}

std::vector<HostIndex> renumber(const std::vector<HostIndex>& dealt, RankOrder order) {
  std::vector<Capacity> shares;
  std::unordered_map<HostIndex, std::size_t> positions;
  for (const HostIndex host : dealt) {
    const auto [position, is_new] = positions.try_emplace(host, shares.size());
    if (is_new) shares.push_back({host});
    std::optional<std::uint32_t>& slots = shares[position->second].slots;
    slots = slots.value_or(0) + 1;
  }
  return deal_ranks(shares, static_cast<std::uint32_t>(dealt.size()),
                    order == RankOrder::by_host ? Dealing::fill : Dealing::round_robin);
}

}  // namespace

Placement place_ranks(std::vector<wire::Program>& programs, const Capacities& capacities,
                      Dealing dealing, RankOrder order) {
  std::vector<Table> tables = {{&capacities.common}};
  std::vector<std::size_t> table_of;
  for (std::size_t i = 0; i < programs.size(); ++i) {
    const bool has_own = i < capacities.own.size() && !capacities.own[i].empty();
    if (has_own) tables.push_back({&capacities.own[i]});
    table_of.push_back(has_own ? tables.size() - 1 : 0);
    tables[table_of.back()].programs.push_back(&programs[i]);
  }
  for (Table& table : tables) {
    if (table.programs.empty()) continue;
    deal(table, capacities.limit, dealing);
    if (order != RankOrder::as_dealt) table.dealt = renumber(table.dealt, order);
  }
  Placement placement;
  for (std::size_t i = 0; i < programs.size(); ++i) {
    Table& table = tables[table_of[i]];
    for (std::uint32_t rank = 0; rank < programs[i].count; ++rank) {
      placement.append(table.dealt[table.taken++], 1);
    }
  }
  return placement;
}

}  // namespace convene
