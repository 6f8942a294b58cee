#include "common/hosts/host_list.h"

#include <algorithm>
#include <utility>

#include "common/base/error.h"
#include "common/base/host_match.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/hosts/host_names.h"

namespace convene {
namespace {

std::uint32_t add_slots(std::uint32_t some, std::uint32_t more) {
  return std::min<std::uint32_t>(some + more, limits::kRanks);
}

std::uint32_t hash_of_name(const std::string& key) {
  return static_cast<std::uint32_t>(std::hash<std::string>()(key));
}

// Where the ":COUNT" of "HOST:COUNT" starts. A bare IPv6 address has none.
std::size_t find_count(std::string_view item) {
  if (is_ipv6_address(item)) return std::string_view::npos;
  return item.find(':', item.starts_with('[') ? item.find(']') : 0);
}

}  // namespace

std::uint32_t parse_slot_count(std::string_view count, std::string_view word) {
  const auto slots = parse_number<std::uint32_t>(count);
  if (!slots || *slots > limits::kRanks) {
    fail("the slot count in '{}' is not a number from 0 to {}", excerpt(word), limits::kRanks);
  }
  return *slots;
}

std::size_t HostList::cell_of(const std::string& key) const {
  const std::uint32_t hash = hash_of_name(key);
  std::size_t at = hash % cells_.size();
  for (; cells_[at].position != Cell::kEmpty; at = (at + 1) % cells_.size()) {
    if (cells_[at].hash == hash && lower_case(hosts_[cells_[at].position].name) == key) break;
  }
  return at;
}

void HostList::grow_cells() {
  for (const Cell& cell : std::exchange(cells_, std::vector<Cell>(4 * cells_.size() + 16))) {
    if (cell.position == Cell::kEmpty) continue;
    std::size_t at = cell.hash % cells_.size();
    while (cells_[at].position != Cell::kEmpty) at = (at + 1) % cells_.size();
    cells_[at] = cell;
  }
}

void HostList::add(ListedHost host) {
  ++mentions_;
  if (2 * hosts_.size() >= cells_.size()) grow_cells();
  const std::string key = lower_case(host.name);
  Cell& cell = cells_[cell_of(key)];
  const bool is_new = cell.position == Cell::kEmpty;
  if (is_new) cell = {hash_of_name(key), static_cast<std::uint32_t>(hosts_.size())};
  if (turns_.empty() || turns_.back().position != cell.position) {
    turns_.push_back({cell.position, 0});
  }
  turns_.back().slots = add_slots(turns_.back().slots, host.slots.value_or(1));
  if (is_new) {
    hosts_.push_back(std::move(host));
    return;
  }
  ListedHost& known = hosts_[cell.position];
  if (!known.user.empty() && !host.user.empty() && known.user != host.user) {
    fail("{} is listed with two users, {} and {}", host.name, known.user, host.user);
  }
  if (known.user.empty()) known.user = host.user;
  if (!known.slots && !host.slots) counts_by_repeating_ = true;
  const std::uint32_t earlier = known.slots.value_or(1);
  const std::uint32_t later = host.slots.value_or(1);
  if (known.max_slots || host.max_slots) {
    known.max_slots = add_slots(known.max_slots.value_or(earlier), host.max_slots.value_or(later));
  }
  known.slots = add_slots(earlier, later);
}

void HostList::add_list(std::string_view list, const ListedHost& settings) {
  if (static_cast<std::size_t>(std::ranges::count(list, ',')) > limits::kHosts) {
    fail("'{}' takes the list past the limit of {} hosts", excerpt(list), limits::kHosts);
  }
  const std::vector<std::string_view> items = split_host_list(list);
  if (items.empty()) fail("the host list '{}' names no host", excerpt(list));
  for (const std::string_view item : items) add_item(item, settings);
}

void HostList::add_item(std::string_view item, ListedHost host) {
  std::string_view pattern = item;
  if (const std::size_t at = pattern.rfind('@'); at != std::string_view::npos) {
    host.user = pattern.substr(0, at);
    check_user_name(host.user);
    pattern.remove_prefix(at + 1);
  }
  if (const std::size_t colon = find_count(pattern); colon != std::string_view::npos) {
    if (host.slots) fail("'{}' is given a slot count twice", excerpt(item));
    host.slots = parse_slot_count(pattern.substr(colon + 1), item);
    pattern = pattern.substr(0, colon);
  }
  if (!host.slots) host.slots = host.max_slots;
  if (host.max_slots && *host.max_slots < *host.slots) {
    fail("'{}' has {} slots but max_slots={}", excerpt(item), *host.slots, *host.max_slots);
  }
  const std::size_t room = limits::kHosts - std::min(mentions_, limits::kHosts);
  for (std::string& name : expand_host_pattern(pattern, room)) {
    add({std::move(name), host.user, host.slots, host.max_slots});
  }
}

const ListedHost* HostList::find(std::string_view name) const {
  if (empty()) return nullptr;
  for (std::size_t& next = hosts_in_with_domain_; next < hosts_.size(); ++next) {
    const std::string_view label = short_host_name(hosts_[next].name);
    if (label != hosts_[next].name) with_domain_.emplace(lower_case(label), next);
  }
  const std::string key = lower_case(name);
  std::vector<std::size_t> candidates;
  for (const std::string& each : {key, std::string(short_host_name(key))}) {
    const std::uint32_t position = cells_[cell_of(each)].position;
    if (position != Cell::kEmpty) candidates.push_back(position);
  }
  for (auto [at, end] = with_domain_.equal_range(key); at != end; ++at) {
    candidates.push_back(at->second);
  }
  std::ranges::sort(candidates);
  const auto name_of = [&](std::size_t i) -> std::string_view {
    return hosts_[candidates[i]].name;
  };
  const std::optional<std::size_t> match = match_host(name, candidates.size(), name_of);
  return match ? &hosts_[candidates[*match]] : nullptr;
}

std::vector<ListedHost> HostList::hosts() const {
  std::vector<ListedHost> hosts = hosts_;
  if (counts_by_repeating_) {
    for (ListedHost& host : hosts) host.slots = host.slots.value_or(1);
  }
  return hosts;
}

std::vector<ListedHost> HostList::turns() const {
  std::vector<ListedHost> turns;
  for (const auto& [position, slots] : turns_) {
    ListedHost& turn = turns.emplace_back(hosts_[position]);
    // A limit is on the host, so one that has several turns cannot go beyond any of them.
    if (turn.max_slots && turn.slots != slots) turn.max_slots = slots;
    turn.slots = slots;
  }
  return turns;
}

}  // namespace convene
