#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace convene {

// A set of numbers, kept as sorted ranges, so that "0-99999" is as small as "0".
class IndexSet {
 public:
  struct Range {
    std::uint32_t first;
    std::uint32_t end;  // one past the last
    std::strong_ordering operator<=>(const Range&) const = default;
  };

  class Iterator {
   public:
    Iterator(const Range* range, std::uint32_t offset) : range_(range), offset_(offset) {}
    std::uint32_t operator*() const { return range_->first + offset_; }
    Iterator& operator++() {
      if (range_->first + ++offset_ == range_->end) *this = {range_ + 1, 0};
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const Range* range_;
    std::uint32_t offset_;
  };

  IndexSet() = default;
  static IndexSet span(std::uint32_t first, std::uint32_t end);
  static IndexSet only(std::uint32_t member) { return span(member, member + 1); }
  // Reads "0-3,7". Gives nothing for malformed text.
  static std::optional<IndexSet> parse(std::string_view text);

  void add(std::uint32_t member) { add_span(member, member + 1); }
  void add_span(std::uint32_t first, std::uint32_t end);
  void add(const IndexSet& other);
  void remove(std::uint32_t member);

  bool contains(std::uint32_t member) const;
  bool intersects(const IndexSet& other) const;
  IndexSet intersection(const IndexSet& other) const;
  IndexSet minus(const IndexSet& other) const;
  // How many members are smaller than `member`.
  std::uint32_t index_of(std::uint32_t member) const;

  bool empty() const { return ranges_.empty(); }
  std::uint32_t size() const;
  std::uint32_t front() const { return ranges_.front().first; }
  std::uint32_t back() const { return ranges_.back().end - 1; }
  const std::vector<Range>& ranges() const { return ranges_; }
  Iterator begin() const { return {ranges_.data(), 0}; }
  Iterator end() const { return {ranges_.data() + ranges_.size(), 0}; }

  std::string to_string() const;  // "0-3,7"
  std::string to_list() const;    // "0,1,2,3,7"
  // "rank 5" or "ranks 0-3,7", cut short when there are many ranges.
  std::string describe(std::string_view noun = "rank") const;

  bool operator==(const IndexSet&) const = default;
  bool operator<(const IndexSet& other) const { return ranges_ < other.ranges_; }

 private:
  std::vector<Range>::const_iterator first_ending_after(std::uint32_t member) const;

  std::vector<Range> ranges_;
};

using RankSet = IndexSet;
using HostSet = IndexSet;
using CpuSet = IndexSet;

}  // namespace convene
