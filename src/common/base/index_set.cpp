#include "common/base/index_set.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace convene {

IndexSet IndexSet::span(std::uint32_t first, std::uint32_t end) {
  IndexSet set;
  set.add_span(first, end);
  return set;
}

std::optional<IndexSet> IndexSet::parse(std::string_view text) {
  IndexSet set;
  if (text.empty()) return set;
  for (const std::string_view part : split(text, ',')) {
    const std::size_t dash = part.find('-');
    const auto first = parse_number<std::uint32_t>(part.substr(0, dash));
    const auto last =
        dash == std::string_view::npos ? first : parse_number<std::uint32_t>(part.substr(dash + 1));
    if (!first || !last || *last < *first || *last == UINT32_MAX) return std::nullopt;
    set.add_span(*first, *last + 1);
  }
  return set;
}

std::vector<IndexSet::Range>::const_iterator IndexSet::first_ending_after(
    std::uint32_t member) const {
  return std::partition_point(ranges_.begin(), ranges_.end(),
                              [&](const Range& range) { return range.end <= member; });
}

void IndexSet::add_span(std::uint32_t first, std::uint32_t end) {
  if (first >= end) return;
  const auto from = first == 0 ? ranges_.cbegin() : first_ending_after(first - 1);
  auto to = from;
  for (; to != ranges_.end() && to->first <= end; ++to) {
    first = std::min(first, to->first);
    end = std::max(end, to->end);
  }
  ranges_.insert(ranges_.erase(from, to), {first, end});
}

void IndexSet::add(const IndexSet& other) {
  for (const Range& range : other.ranges_) add_span(range.first, range.end);
}

void IndexSet::remove(std::uint32_t member) {
  if (!contains(member)) return;
  const auto holder = first_ending_after(member);
  const Range range = *holder;
  ranges_.erase(holder);
  add_span(range.first, member);
  add_span(member + 1, range.end);
}

bool IndexSet::contains(std::uint32_t member) const {
  const auto range = first_ending_after(member);
  return range != ranges_.end() && range->first <= member;
}

bool IndexSet::intersects(const IndexSet& other) const {
  return std::any_of(ranges_.begin(), ranges_.end(), [&](const Range& mine) {
    const auto theirs = other.first_ending_after(mine.first);
    return theirs != other.ranges_.end() && theirs->first < mine.end;
  });
}

IndexSet IndexSet::intersection(const IndexSet& other) const {
  IndexSet both;
  for (const Range& mine : ranges_) {
    auto theirs = other.first_ending_after(mine.first);
    for (; theirs != other.ranges_.end() && theirs->first < mine.end; ++theirs) {
      both.add_span(std::max(mine.first, theirs->first), std::min(mine.end, theirs->end));
    }
  }
  return both;
}

IndexSet IndexSet::minus(const IndexSet& other) const {
  IndexSet rest;
  for (const Range& mine : ranges_) {
    std::uint32_t from = mine.first;
    auto theirs = other.first_ending_after(from);
    for (; theirs != other.ranges_.end() && theirs->first < mine.end; ++theirs) {
      rest.add_span(from, theirs->first);
      from = theirs->end;
    }
    rest.add_span(from, mine.end);
  }
  return rest;
}

std::uint32_t IndexSet::index_of(std::uint32_t member) const {
  std::uint32_t count = 0;
  for (const Range& range : ranges_) {
    if (range.first >= member) break;
    count += std::min(range.end, member) - range.first;
  }
  return count;
}

std::uint32_t IndexSet::size() const {
  return index_of(UINT32_MAX);
}

std::string IndexSet::to_string() const {
  std::string text;
  for (const Range& range : ranges_) {
    if (!text.empty()) text += ',';
    text += std::to_string(range.first);
    if (range.end - range.first > 1) text += '-' + std::to_string(range.end - 1);
  }
  return text;
}

std::string IndexSet::to_list() const {
  std::string text;
  for (const std::uint32_t member : *this) {
    if (!text.empty()) text += ',';
    text += std::to_string(member);
  }
  return text;
}

std::string IndexSet::describe(std::string_view noun) const {
  constexpr std::size_t kRangesShown = 8;
  if (empty()) return fmt::format("no {}s", noun);
  if (ranges_.size() <= kRangesShown) {
    return fmt::format("{}{} {}", noun, size() == 1 ? "" : "s", to_string());
  }
  const IndexSet shown = intersection(span(0, ranges_[kRangesShown - 1].end));
  return fmt::format("{}s {} and {} more", noun, shown.to_string(), size() - shown.size());
}

}  // namespace convene
