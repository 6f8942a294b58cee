#include "daemon/core/root/resources.h"

#include <algorithm>
#include <set>

#include "common/base/error.h"
#include "common/base/host_match.h"
#include "common/base/text.h"

namespace convene::core {
namespace {

std::uint32_t left_of(std::uint32_t all, std::uint32_t used) {
  return all - std::min(all, used);
}

Dealing dealing_of(const wire::HostRequest& wanted) {
  if (wanted.round_robin) return Dealing::round_robin;
  return wanted.host_count > 0 && wanted.ranks_per_host == 0 ? Dealing::spread : Dealing::fill;
}

// The placer reads nothing else of a program.
std::vector<wire::Program> with_counts(const std::vector<std::uint32_t>& counts) {
  std::vector<wire::Program> programs;
  for (const std::uint32_t count : counts) programs.push_back({.count = count});
  return programs;
}

}  // namespace

void Allotment::apply_to(wire::JobSpec& spec) const {
  spec.placement = placement;
  for (std::size_t i = 0; i < counts.size(); ++i) spec.programs[i].count = counts[i];
}

std::uint32_t Resources::slots_per_rank(HostIndex host, const wire::JobSpec& spec) const {
  if (slot_per_gpu_) return std::max(spec.binding.gpus_per_rank, 1U);
  return tree_.hosts[host].slot_per_cpu ? std::max(spec.binding.cpus_per_rank, 1U) : 1;
}

// How many of the job's ranks the host can take. Where its hardware decides, the job takes it
// whole.
std::uint32_t Resources::room_on(HostIndex host, const wire::JobSpec& spec,
                                 const Hardware::View& view, When when) const {
  if (spec.wanted.excluded.contains(host)) return 0;
  const std::uint32_t slots = members_.hosts()[host].slots;
  // What hardware an absent host has is not known, so it is given the benefit of the doubt.
  if (when == When::all_are_back && members_.is_absent(host))
    return view.ranks && slots > 0 ? limits::kRanks : slots / slots_per_rank(host, spec);
  if (!members_.is_usable(host)) return 0;
  const Usage used = when == When::now ? used_[host] : Usage();
  if (view.ranks) return slots > 0 && used.slots == 0 ? (*view.ranks)[host] : 0;
  const std::uint32_t room = left_of(slots, used.slots) / slots_per_rank(host, spec);
  if (!view.gpus) return room;
  return std::min(room, left_of((*view.gpus)[host], used.gpus) / spec.binding.gpus_per_rank);
}

Resources::Room Resources::find_room(const wire::JobSpec& spec, std::uint64_t needed,
                                     bool wants_all, const Hardware::View& view, When when) const {
  const wire::HostRequest& wanted = spec.wanted;
  Room room;
  for (const HostIndex host : spec.placement.hosts()) {
    room.ranks += std::min(room_on(host, spec, view, when), spec.placement.ranks_on(host).size());
  }
  const std::uint64_t even_share = wanted.host_count > 0 ? (needed - 1) / wanted.host_count + 1 : 1;
  const std::size_t choices = !spec.placement.empty() ? 0
                              : wanted.order.empty()  ? members_.size()
                                                      : wanted.order.size();
  wants_all = wants_all || wanted.round_robin || wanted.host_count > 0;
  for (HostIndex i = 0; i < choices && (wants_all || room.ranks < needed); ++i) {
    const HostIndex host = wanted.order.empty() ? i : wanted.order[i];
    const std::uint32_t ranks = room_on(host, spec, view, when);
    if (ranks < (wanted.ranks_per_host > 0 ? wanted.ranks_per_host : even_share)) continue;
    room.hosts.push_back({host, wanted.ranks_per_host > 0 ? wanted.ranks_per_host : ranks});
    room.ranks += *room.hosts.back().slots;
    if (room.hosts.size() == wanted.host_count) break;
  }
  room.is_enough = room.ranks >= needed && (choices == 0 || room.hosts.size() >= wanted.host_count);
  return room;
}

Allotment Resources::deal(const wire::JobSpec& spec, std::vector<wire::Program> programs,
                          const Room& room, const Hardware::View& view) const {
  if (!spec.placement.empty()) return allot(spec, spec.placement, view);
  const auto order = static_cast<RankOrder>(spec.wanted.rank_order);
  Allotment allotment =
      allot(spec, place_ranks(programs, {room.hosts}, dealing_of(spec.wanted), order), view);
  std::ranges::transform(programs, allotment.counts.begin(), &wire::Program::count);
  return allotment;
}

// A program with no count needs one slot, and takes all that are left.
Resources::Room Resources::room_for_all(const wire::JobSpec& spec, const Hardware::View& view,
                                        When when) const {
  const std::size_t uncounted = std::ranges::count(spec.programs, 0, &wire::Program::count);
  return find_room(spec, ranks_asked(spec.programs) + uncounted, uncounted > 0, view, when);
}

Allotment Resources::place_if_idle(const wire::JobSpec& spec, const Hardware::View& view) const {
  const Room room = room_for_all(spec, view, When::idle);
  if (room.is_enough) return deal(spec, with_counts(spec.program_sizes()), room, view);
  const wire::HostRequest& wanted = spec.wanted;
  const std::uint64_t needed =
      ranks_asked(spec.programs) + std::ranges::count(spec.programs, 0, &wire::Program::count);
  fail("the job can never fit: it has {}{}{}, and the hosts{} have {} for {}{}{}",
       counted(needed, "rank"),
       wanted.host_count > 0 ? " on " + counted(wanted.host_count, "host") : "",
       wanted.ranks_per_host > 0 ? fmt::format(", {} to a host", wanted.ranks_per_host) : "",
       members_.absent().empty() ? "" : " that are left",
       spec.binding.uses_gpus() ? "slots and GPUs" : "slots", room.ranks,
       view.problem.empty() ? "" : "\n", view.problem);
}

std::optional<Allotment> Resources::place_now(const wire::JobSpec& spec,
                                              const Hardware::View& view) const {
  const Allotment if_idle = place_if_idle(spec, view);
  const Room room = find_room(spec, if_idle.placement.size(), false, view, When::now);
  if (!room.is_enough) return std::nullopt;
  return deal(spec, with_counts(if_idle.counts), room, view);
}

Allotment Resources::allot(const wire::JobSpec& spec, Placement placement,
                           const Hardware::View& view) const {
  Allotment allotment{std::move(placement), spec.program_sizes()};
  for (const Placement::Block& block : allotment.placement.blocks()) {
    for (HostIndex host = block.first_host; host < block.first_host + block.hosts; ++host) {
      Usage& usage = allotment.usage[host];
      usage.slots += block.ranks_each * slots_per_rank(host, spec);
      if (view.ranks) usage.slots = members_.hosts()[host].slots;
      usage.gpus += block.ranks_each * spec.binding.gpus_per_rank;
    }
  }
  return allotment;
}

bool Resources::may_spawn_on(HostIndex host, const wire::JobSpec& spec) const {
  const bool is_idle_spare = tree_.hosts[host].spare && used_[host].slots == 0;
  return (members_.is_usable(host) || members_.awaited().contains(host)) && !is_idle_spare &&
         !spec.wanted.excluded.contains(host);
}

HostIndex Resources::spawn_host(const wire::JobSpec& spec, const std::string& name,
                                HostIndex caller) const {
  const std::vector<wire::HostSummary>& all = members_.hosts();
  const auto match =
      match_host(name, all.size(), [&](std::size_t i) { return std::string_view(all[i].name); });
  if (!match && lower_case(name) != "localhost")
    fail("'{}' is not one of the job's hosts", excerpt(name));
  const auto host = static_cast<HostIndex>(match.value_or(caller));
  if (members_.is_absent(host)) fail("{} has been lost", all[host].name);
  if (host != caller && !may_spawn_on(host, spec)) fail("the job may not use {}", all[host].name);
  return host;
}

// Each rank goes where the most slots are free, unless the spawn says how to deal them.
std::vector<Capacity> Resources::least_busy(const wire::JobSpec& spec, std::uint32_t ranks,
                                            HostIndex caller) const {
  const std::vector<wire::HostSummary>& all = members_.hosts();
  std::vector<Capacity> hosts;
  for (HostIndex host = 0; host < all.size(); ++host) {
    const bool runs_ranks = all[host].slots > 0 || used_[host].slots > 0;
    if (runs_ranks && may_spawn_on(host, spec)) hosts.push_back({host});
  }
  if (hosts.empty()) hosts.push_back({caller});
  if (spec.wanted.round_robin && spec.wanted.ranks_per_host == 0) return hosts;
  std::set<std::pair<std::int64_t, Capacity*>> by_load;
  for (Capacity& each : hosts) {
    each.slots = spec.wanted.ranks_per_host;
    by_load.emplace(std::int64_t{used_[each.host].slots} - all[each.host].slots, &each);
  }
  for (std::uint32_t i = 0; spec.wanted.ranks_per_host == 0 && i < ranks; ++i) {
    const auto [load, host] = by_load.extract(by_load.begin()).value();
    ++*host->slots;
    by_load.emplace(load + 1, host);
  }
  return hosts;
}

Allotment Resources::place_spawn(const wire::JobSpec& spec, HostIndex caller) const {
  if (ranks_asked(spec.programs) > limits::kRanks)
    fail("a job can have at most {} ranks", limits::kRanks);
  std::vector<wire::Program> unlisted(1);
  for (const wire::Program& program : spec.programs)
    unlisted[0].count += program.hosts.empty() ? program.count : 0;
  const std::uint32_t each = spec.wanted.ranks_per_host;
  const Placement shared =
      unlisted[0].count == 0
          ? Placement()
          : place_ranks(unlisted,
                        {.common = least_busy(spec, unlisted[0].count, caller),
                         .limit = each > 0 ? fmt::format("{} per host", each) : ""},
                        spec.wanted.round_robin ? Dealing::round_robin : Dealing::fill);
  Placement placement;
  Rank taken = 0;
  for (const wire::Program& program : spec.programs) {
    std::vector<HostIndex> listed;
    for (const std::string& name : program.hosts) listed.push_back(spawn_host(spec, name, caller));
    for (Rank rank = 0; rank < program.count; ++rank) {
      placement.append(listed.empty() ? shared.host_of(taken++) : listed[rank % listed.size()], 1);
    }
  }
  return allot(spec, std::move(placement));
}

void Resources::take(const Allotment& allotment) {
  for (const auto& [host, usage] : allotment.usage) {
    used_[host] = {used_[host].slots + usage.slots, used_[host].gpus + usage.gpus};
  }
}

void Resources::give_back(const Allotment& allotment) {
  for (const auto& [host, usage] : allotment.usage) {
    used_[host] = {used_[host].slots - usage.slots, used_[host].gpus - usage.gpus};
  }
}

std::uint32_t Resources::total_slots() const {
  std::uint32_t slots = 0;
  for (const wire::HostSummary& host : members_.hosts()) slots += host.slots;
  return slots;
}

std::vector<std::uint32_t> Resources::cpu_shares(const Allotment& allotment) const {
  std::vector<std::uint32_t> shares;
  for (const HostIndex index : allotment.placement.nodes()) {
    const wire::HostSummary& host = members_.hosts()[index];
    const std::uint64_t cpus =
        std::uint64_t{host.cpus} * allotment.usage.at(index).slots / std::max(host.slots, 1U);
    shares.push_back(std::max<std::uint32_t>(cpus / allotment.placement.ranks_on(index).size(), 1));
  }
  return shares;
}

}  // namespace convene::core
