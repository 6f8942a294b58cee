#include "daemon/core/root/roster.h"

#include <algorithm>
#include <utility>

namespace convene::core {
namespace {

// Calls `visit(host, ranks)` for each stretch of ranks that share a host, in the ranks' order.
template <class Visit>
void for_each_stretch(const Placement& placement, Visit visit) {
  for (const Placement::Block& block : placement.blocks()) {
    for (std::uint32_t i = 0; i < block.hosts; ++i) {
      visit(block.first_host + i, RankSet::span(block.first_rank + i * block.ranks_each,
                                                block.first_rank + (i + 1) * block.ranks_each));
    }
  }
}

std::vector<std::uint32_t> ranks_by_node(const Placement& layout) {
  std::vector<std::uint32_t> sizes(layout.hosts().size());
  for_each_stretch(layout,
                   [&](HostIndex node, const RankSet& ranks) { sizes[node] += ranks.size(); });
  return sizes;
}

}  // namespace

Roster::Roster(const Members& members, const wire::JobSpec& spec, bool has_spares)
    : members_(members),
      layout_(spec.placement.by_node_rank()),
      seat_sizes_(ranks_by_node(layout_)),
      program_sizes_(spec.program_sizes()),
      fewest_hosts_(std::min<std::size_t>(spec.min_hosts > 0 ? spec.min_hosts : SIZE_MAX,
                                          seat_sizes_.size())) {
  for (const HostIndex host : spec.placement.nodes()) seats_.emplace_back(host);
  if (!has_spares) return;
  for (const HostIndex host : HostSet::span(0, members.size()).minus(spec.placement.hosts())) {
    if (members.hosts()[host].slots > 0) bench_.push_back(host);
  }
}

// A host that is on its first start is worth the moment that this takes.
bool Roster::is_on_its_way(HostIndex host) const {
  const wire::HostSummary& member = members_.hosts()[host];
  return member.state == wire::HostState::starting ||
         (members_.untried().contains(host) && !member.drained);
}

void Roster::vacate(std::size_t seat) {
  bench_.push_back(*std::exchange(seats_[seat], std::nullopt));
}

bool Roster::has_fresh_spare() const {
  return std::ranges::any_of(bench_, [&](HostIndex host) {
    return members_.is_usable(host) && !set_aside_.contains(host);
  });
}

void Roster::on_failure(const HostSet& lost, std::string_view culprit) {
  const bool is_repeated = std::exchange(last_culprit_, culprit) == culprit && lost.empty();
  for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
    if (!seats_[seat]) continue;
    const HostIndex host = *seats_[seat];
    if (lost.contains(host)) {
      vacate(seat);
    } else if (is_repeated && members_.hosts()[host].name == culprit && has_fresh_spare()) {
      set_aside_.add(host);
      vacate(seat);
    }
  }
  if (!lost.empty()) last_culprit_.clear();
  std::stable_partition(bench_.begin(), bench_.end(),
                        [&](HostIndex host) { return !set_aside_.contains(host); });
}

// A seat goes to a spare that has slots enough, if there is one.
void Roster::fill(Seats& seats) const {
  std::vector<HostIndex> ready;
  std::ranges::copy_if(bench_, std::back_inserter(ready),
                       [&](HostIndex host) { return members_.is_usable(host); });
  for (std::size_t seat = 0; seat < seats.size() && !ready.empty(); ++seat) {
    if (seats[seat]) continue;
    auto best = std::ranges::find_if(ready, [&](HostIndex host) {
      return members_.hosts()[host].slots >= seat_sizes_[seat] && !set_aside_.contains(host);
    });
    if (best == ready.end()) best = ready.begin();
    seats[seat] = *best;
    ready.erase(best);
  }
}

// A host moves only to a seat of its own size.
void Roster::close_gaps(Seats& seats) const {
  for (std::size_t gap = 0, last = seats.size() - 1; gap < last; ++gap) {
    while (last > gap && !seats[last]) --last;
    if (!seats[gap] && seat_sizes_[gap] == seat_sizes_[last]) std::swap(seats[gap], seats[last]);
  }
}

// Nothing if a program would be left with no rank.
std::optional<Roster::Lineup> Roster::line_up(const Seats& seats) const {
  Lineup lineup;
  RankSet kept;
  for_each_stretch(layout_, [&](HostIndex seat, const RankSet& ranks) {
    if (!seats[seat]) return;
    lineup.placement.append(*seats[seat], ranks.size());
    kept.add(ranks);
  });
  Rank first = 0;
  for (const std::uint32_t size : program_sizes_) {
    lineup.counts.push_back(kept.intersection(RankSet::span(first, first + size)).size());
    if (lineup.counts.back() == 0) return std::nullopt;
    first += size;
  }
  return lineup;
}

std::optional<Roster::Lineup> Roster::take_lineup() {
  for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
    if (seats_[seat] && !members_.is_usable(*seats_[seat]) && !is_on_its_way(*seats_[seat]))
      vacate(seat);
  }
  const auto is_untried = [&](std::optional<HostIndex> host) {
    return host && members_.untried().contains(*host);
  };
  if (std::ranges::any_of(seats_, is_untried)) return std::nullopt;
  Seats seats = seats_;
  fill(seats);
  const std::size_t taken = seats.size() - std::ranges::count(seats, std::optional<HostIndex>());
  if (taken < seats.size() &&
      std::ranges::any_of(bench_, [&](HostIndex host) { return is_on_its_way(host); }))
    return std::nullopt;
  if (taken < fewest_hosts_) return std::nullopt;
  close_gaps(seats);
  std::optional<Lineup> lineup = line_up(seats);
  if (!lineup) return std::nullopt;
  seats_ = std::move(seats);
  const HostSet seated = lineup->placement.hosts();
  std::erase_if(bench_, [&](HostIndex host) { return seated.contains(host); });
  return lineup;
}

HostSet Roster::bench() const {
  HostSet hosts;
  for (const HostIndex host : bench_) hosts.add(host);
  return hosts;
}

bool Roster::has_hope() const {
  const auto may_run = [&](std::optional<HostIndex> host) {
    return host && (members_.has_been_up(*host) || is_on_its_way(*host));
  };
  return std::cmp_greater_equal(
      std::ranges::count_if(seats_, may_run) + std::ranges::count_if(bench_, may_run),
      fewest_hosts_);
}

Placement keep_rank_numbers(const Placement& before, const Placement& next) {
  const Placement layout = next.by_node_rank();
  const std::vector<std::uint32_t> sizes = ranks_by_node(layout);
  if (std::ranges::min(sizes) != std::ranges::max(sizes)) return next;
  std::vector<HostIndex> seats = before.nodes();
  seats.resize(sizes.size(), UINT32_MAX);
  const HostSet hosts = next.hosts();
  HostSet unseated = hosts;
  for (const HostIndex host : seats) {
    if (hosts.contains(host)) unseated.remove(host);
  }
  for (HostIndex& host : seats) {
    if (!hosts.contains(host)) unseated.remove(host = unseated.front());
  }
  Placement placement;
  for_each_stretch(layout, [&](HostIndex seat, const RankSet& ranks) {
    placement.append(seats[seat], ranks.size());
  });
  return placement;
}

}  // namespace convene::core
