#include "common/placer/deal.h"

#include <algorithm>
#include <numeric>

#include "common/base/error.h"

namespace convene {
namespace {

using Counts = std::vector<std::uint32_t>;

std::uint32_t slots_of(const Capacity& host) {
  return host.slots.value_or(1);
}

std::uint32_t limit_of(const Capacity& host) {
  return slots_of(host) == 0 ? 0 : host.max_slots.value_or(UINT32_MAX);
}

// Adds `ranks` to `counts` in proportion to `weights`, and the remainder from the first host on.
void share(const std::vector<Capacity>& hosts, Counts weights, std::uint32_t ranks,
           Counts& counts) {
  while (ranks > 0) {
    for (std::size_t i = 0; i < hosts.size(); ++i) {
      if (counts[i] >= limit_of(hosts[i])) weights[i] = 0;
    }
    const std::uint64_t total = std::accumulate(weights.begin(), weights.end(), std::uint64_t{0});
    const std::uint64_t round = ranks;
    const bool is_remainder = round * *std::ranges::max_element(weights) < total;
    for (std::size_t i = 0; i < hosts.size(); ++i) {
      const auto due =
          static_cast<std::uint32_t>(is_remainder ? weights[i] > 0 : round * weights[i] / total);
      const std::uint32_t given = std::min({due, ranks, limit_of(hosts[i]) - counts[i]});
      counts[i] += given;
      ranks -= given;
    }
  }
}

// Goes round the hosts, giving each `turn(i)` ranks at a time until it has `quotas[i]`.
template <class Turn>
std::vector<HostIndex> go_round(const std::vector<Capacity>& hosts, Counts quotas,
                                std::uint32_t ranks, Turn turn) {
  std::vector<std::size_t> open(hosts.size());
  std::iota(open.begin(), open.end(), 0);
  std::vector<HostIndex> dealt;
  while (dealt.size() < ranks) {
    for (const std::size_t i : open) {
      const auto left = static_cast<std::uint32_t>(ranks - dealt.size());
      const std::uint32_t given = std::min({turn(i), quotas[i], left});
      dealt.insert(dealt.end(), given, hosts[i].host);
      quotas[i] -= given;
    }
    std::erase_if(open, [&](std::size_t i) { return quotas[i] == 0; });
  }
  return dealt;
}

Counts collect(const std::vector<Capacity>& hosts, std::uint32_t (*property)(const Capacity&)) {
  Counts counts(hosts.size());
  std::ranges::transform(hosts, counts.begin(), property);
  return counts;
}

// Each host's slots, with more where `ranks` needs them.
Counts stretched_slots(const std::vector<Capacity>& hosts, std::uint32_t ranks) {
  Counts counts = collect(hosts, slots_of);
  const std::uint64_t slots = total_slots(hosts);
  if (ranks <= slots) return counts;
  const Counts open = collect(hosts, [](const Capacity& host) { return host.slots ? 0U : 1U; });
  const bool any_open = std::ranges::find(open, 1) != open.end();
  share(hosts, any_open ? open : counts, static_cast<std::uint32_t>(ranks - slots), counts);
  return counts;
}

}  // namespace

std::uint64_t total_slots(const std::vector<Capacity>& hosts) {
  std::uint64_t slots = 0;
  for (const Capacity& host : hosts) slots += slots_of(host);
  return slots;
}

std::vector<HostIndex> deal_ranks(const std::vector<Capacity>& hosts, std::uint32_t ranks,
                                  Dealing dealing) {
  const Counts limits = collect(hosts, limit_of);
  const std::uint64_t room = std::accumulate(limits.begin(), limits.end(), std::uint64_t{0});
  if (ranks > room) {
    fail("{} ranks were asked for, but the hosts' max_slots allow only {}", ranks, room);
  }
  if (dealing == Dealing::wrap) {
    return go_round(hosts, limits, ranks, [&](std::size_t i) { return slots_of(hosts[i]); });
  }
  const std::uint32_t turn = dealing == Dealing::fill ? ranks : 1;
  std::vector<HostIndex> dealt =
      go_round(hosts, stretched_slots(hosts, ranks), ranks, [&](std::size_t) { return turn; });
  if (dealing != Dealing::spread) return dealt;
  // The shares of a round robin, in blocks.
  Counts taken(std::ranges::max(hosts, {}, &Capacity::host).host + 1);
  for (const HostIndex host : dealt) ++taken[host];
  dealt.clear();
  for (const Capacity& each : hosts) dealt.insert(dealt.end(), taken[each.host], each.host);
  return dealt;
}

}  // namespace convene
