#include "daemon/exec/slurm_layout.h"

#include <fmt/core.h>

#include <span>

#include "common/base/text.h"

namespace convene::exec {
namespace {

// "node" of "node07"
std::string_view stem_of(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

// "10" follows "9" and "09", but not "009".
bool is_next_number(std::string_view before, std::string_view after) {
  const auto number = parse_number<std::uint32_t>(before);
  return number && fmt::format("{:0{}}", *number + 1, before.size()) == after;
}

// "08-10,12", for names that differ only after `stem`.
std::string number_ranges(std::span<const std::string_view> names, std::size_t stem) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < names.size(); first = ++last) {
    while (last + 1 < names.size() &&
           is_next_number(names[last].substr(stem), names[last + 1].substr(stem))) {
      ++last;
    }
    ranges.emplace_back(names[first].substr(stem));
    if (last > first) ranges.back().append("-").append(names[last].substr(stem));
  }
  return join(ranges, ",");
}

}  // namespace

std::vector<std::uint32_t> ranks_per_node(const Placement& placement) {
  const Placement by_node = placement.by_node_rank();
  std::vector<std::uint32_t> counts(by_node.hosts().size());
  for (const Placement::Block& block : by_node.blocks()) {
    for (std::uint32_t i = 0; i < block.hosts; ++i) {
      counts[block.first_host + i] += block.ranks_each;
    }
  }
  return counts;
}

bool is_in_blocks(const Placement& placement) {
  const Placement by_node = placement.by_node_rank();
  HostIndex last = 0;
  for (const Placement::Block& block : by_node.blocks()) {
    if (block.first_host < last) return false;
    last = block.first_host + block.hosts - 1;
  }
  return true;
}

std::string slurm_counts(const std::vector<std::uint32_t>& counts) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, end = 0; first < counts.size(); first = end) {
    while (end < counts.size() && counts[end] == counts[first]) ++end;
    parts.push_back(end - first == 1 ? std::to_string(counts[first])
                                     : fmt::format("{}(x{})", counts[first], end - first));
  }
  return join(parts, ",");
}

std::string slurm_host_list(const std::vector<std::string_view>& names) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, end = 0; first < names.size(); first = end) {
    const std::string_view stem = stem_of(names[first]);
    while (end < names.size() && stem_of(names[end]) == stem && names[end] != stem) ++end;
    if (end - first < 2) {
      parts.emplace_back(names[first]);
      end = first + 1;
      continue;
    }
    const auto alike = std::span(names).subspan(first, end - first);
    parts.push_back(fmt::format("{}[{}]", stem, number_ranges(alike, stem.size())));
  }
  return join(parts, ",");
}

}  // namespace convene::exec
