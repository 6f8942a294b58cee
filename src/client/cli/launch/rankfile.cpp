#include "client/cli/launch/rankfile.h"

#include <algorithm>
#include <map>

#include "client/cli/plan/host_choice.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/text_file.h"

namespace convene {
namespace {

struct RankLine {
  std::string host;
  std::string location;
};

std::string slot_indexes(std::string_view text) {
  if (text == "*") return "all";
  const std::optional<IndexSet> indexes = IndexSet::parse(text);
  if (!indexes || indexes->empty()) fail("'{}' is not a list of numbers", excerpt(text));
  return indexes->to_string();
}

// "0-2,5", or "1:0-2" within a package. Semicolons join several, and so does a comma before a
// package.
std::string location_of_slots(std::string_view list, RankfileSlots slots) {
  const std::string_view unit = slots == RankfileSlots::cores ? "core" : "hwthread";
  std::vector<std::string> words;
  for (const std::string_view group : split(list, ';')) {
    std::string package;
    for (std::string_view item : split(group, ',')) {
      if (const std::size_t colon = item.find(':'); colon != std::string_view::npos) {
        if (slots == RankfileSlots::physical) fail("a physical slot has no package");
        package = fmt::format("package:{}.", slot_indexes(item.substr(0, colon)));
        item.remove_prefix(colon + 1);
      }
      const std::string indexes = slot_indexes(item);
      words.push_back(slots == RankfileSlots::physical && item != "*"
                          ? indexes
                          : fmt::format("{}{}:{}", package, unit, indexes));
    }
  }
  return join(words, " ");
}

// Spaces around the signs mean nothing.
std::pair<Rank, RankLine> parse_rank_line(std::string line, RankfileSlots slots) {
  std::ranges::replace(line, '\t', ' ');
  std::ranges::replace(line, '=', ' ');
  std::vector<std::string_view> words = split(line, ' ');
  std::erase(words, "");
  const bool has_slots = words.size() >= 5 && (words[3] == "slot" || words[3] == "slots");
  const auto rank = words.size() >= 3 ? parse_number<Rank>(words[1]) : std::nullopt;
  if (!rank || words[0] != "rank" || (words.size() > 3 && !has_slots)) {
    fail("a line must read like 'rank 0=node1 slot=0-3'");
  }
  if (*rank >= limits::kRanks) fail("a job can have at most {} ranks", limits::kRanks);
  std::string list;
  for (std::size_t i = 4; i < words.size(); ++i) {
    if (!list.empty() && isdigit(list.back()) != 0 && isdigit(words[i].front()) != 0) {
      fail("a comma must stand between two slots");
    }
    list += words[i];
  }
  return {*rank, {std::string(words[2]), has_slots ? location_of_slots(list, slots) : ""}};
}

std::map<Rank, RankLine> read_rank_lines(const std::string& path, RankfileSlots slots) {
  const std::string text = read_text_file(path, "rankfile");
  std::map<Rank, RankLine> lines;
  std::size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trim(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    try {
      const auto [place, is_new] = lines.insert(parse_rank_line(std::string(line), slots));
      if (!is_new) fail("rank {} is placed twice", place->first);
    } catch (const Error& error) {
      fail("{}:{}: {}", printable(path), number, error.what());
    }
  }
  return lines;
}

std::vector<std::string> hosts_in_order(const HostOptions& options) {
  const HostChoice choice(options, {});
  std::vector<std::string> names;
  for (const Capacity& capacity : choice.common()) {
    const wire::Host& host = choice.tree().hosts[capacity.host];
    names.push_back(host.user.empty() ? host.name : host.user + '@' + host.name);
  }
  return names;
}

// A host that the job has been given keeps the user that it was given with.
std::string resolve_host(const std::string& name, const std::vector<std::string>& given,
                         const HostList& listed) {
  if (!name.starts_with('+')) {
    const ListedHost* known = listed.find(name);
    if (known == nullptr && !listed.empty())
      fail("{} is not one of the job's hosts", excerpt(name));
    if (name.find_first_of("[],:") != std::string::npos && !is_ipv6_address(name)) {
      fail("'{}' is not the name of one host", excerpt(name));
    }
    return known == nullptr || known->user.empty() ? name : known->user + '@' + name;
  }
  const auto index = lower_case(name).starts_with("+n")
                         ? parse_number<std::size_t>(std::string_view(name).substr(2))
                         : std::nullopt;
  if (!index || *index >= given.size()) {
    fail("'{}' is not among the job's {}", excerpt(name), counted(given.size(), "host"));
  }
  return given[*index];
}

}  // namespace

void apply_rankfile(const std::string& path, RunOptions& options, RankfileSlots slots) {
  const std::map<Rank, RankLine> lines = read_rank_lines(path, slots);
  if (lines.empty()) fail("the rankfile {} places no rank", printable(path));
  std::vector<wire::Program>& programs = options.job.programs;
  if (programs.size() == 1 && programs[0].count == 0) programs[0].count = lines.rbegin()->first + 1;
  for (const wire::Program& program : programs) {
    if (program.count == 0)
      fail("with a rankfile, each of several programs needs a count of ranks");
    if (!program.hosts.empty()) fail("with a rankfile, a program cannot have hosts of its own");
  }
  const std::vector<std::string> given = hosts_in_order(options.hosts);
  const HostList listed = read_listed_hosts(options.hosts);
  Exclusions exclusions(options.hosts);
  std::vector<std::string> hosts;
  wire::BindingPolicy& binding = options.job.binding;
  binding.cpu_map.clear();
  binding.cpu_map_is_global = true;
  for (Rank rank = 0; rank < wire::ranks_asked(programs); ++rank) {
    const auto line = lines.find(rank);
    if (line == lines.end()) fail("the rankfile {} does not place rank {}", printable(path), rank);
    try {
      const std::string host = resolve_host(line->second.host, given, listed);
      if (exclusions.covers(host.substr(host.rfind('@') + 1)))
        fail("{} is excluded", excerpt(host));
      hosts.push_back(is_ipv6_address(host) ? '[' + host + "]:1" : host + ":1");
    } catch (const Error& error) {
      fail("{}: rank {}: {}", printable(path), rank, error.what());
    }
    binding.cpu_map.push_back(line->second.location);
  }
  options.hosts.lists = std::move(hosts);
  options.hosts.file = {};
  options.hosts.in_order = true;
}

}  // namespace convene
