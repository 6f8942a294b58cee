#include "client/traffic/options.h"

#include <algorithm>
#include <map>
#include <span>

#include "client/traffic/quantities.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace convene::traffic {
namespace {

constexpr std::uint64_t kDefaultSize = 64 * 1024;
constexpr std::uint32_t kClosedLoopDepth = 16;
constexpr std::uint32_t kOpenLoopDepth = 256;
constexpr Millis kDefaultDuration = 1000;
constexpr std::size_t kMostSteps = 1024;
// A target holds a copy of each message that is on its way.
constexpr std::uint64_t kMostMessageBytes = 4 * kLargestSize;

// Without case or dashes, and with other tools' words turned into ours.
std::string canonical(std::string_view word) {
  static const std::map<std::string, std::string> kSynonyms = {
      {"write", "put"},           {"read", "get"},         {"call", "rpc"},
      {"atomic", "fetchadd"},     {"atomics", "fetchadd"}, {"cas", "compareswap"},
      {"bothways", "both"},       {"bidir", "both"},       {"uniform", "random"},
      {"uniformrandom", "random"}};
  std::string plain = lower_case(trim(word));
  std::erase_if(plain, [](char letter) { return letter == '-' || letter == '_'; });
  const auto synonym = kSynonyms.find(plain);
  return synonym == kSynonyms.end() ? plain : synonym->second;
}

std::size_t choose(std::string_view word, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, canonical(word), canonical);
  if (found != names.end()) return found - names.begin();
  fail("'{}' is not one of {}", excerpt(word), join({names.begin(), names.end()}, ", "));
}

std::optional<Follower> find_follower(std::string_view word,
                                      const std::vector<std::string>& names) {
  const auto named = std::ranges::find(names, trim(word));
  if (named != names.end()) return named - names.begin();
  const auto number = parse_number<Follower>(trim(word));
  return number && *number < names.size() ? number : std::nullopt;
}

Pair parse_flow(std::string_view text, const std::vector<std::string>& names) {
  // An IPv6 address has colons of its own, so each one is tried.
  for (std::size_t at = 0; (at = text.find(':', at)) != text.npos; ++at) {
    const auto from = find_follower(text.substr(0, at), names);
    const auto to = find_follower(text.substr(at + 1), names);
    if (!from || !to) continue;
    if (from == to) fail("'{}' has the same follower at both ends", excerpt(text));
    return {*from, *to};
  }
  fail("'{}' is not FROM:TO, each a follower's name (such as {}) or a number from 0 to {}",
       excerpt(text), names.front(), names.size() - 1);
}

template <class Item>
void add_once(std::vector<Item>& items, Item item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

void fill_defaults(Sweep& sweep) {
  Workload& workload = sweep.workload;
  if (workload.patterns.empty()) workload.patterns = {Pattern::pair};
  if (workload.duration == 0 && workload.count == 0) workload.duration = kDefaultDuration;
  if (std::ranges::all_of(workload.mix, is_atomic, &Share::op)) {
    sweep.sizes = {sizeof(std::uint64_t)};
  } else if (sweep.sizes.empty()) {
    sweep.sizes = {kDefaultSize};
  }
  if (workload.patterns == std::vector{Pattern::pingpong}) {
    sweep.depths = {1};
  } else if (sweep.depths.empty()) {
    sweep.depths = {workload.rate.is_open() ? kOpenLoopDepth : kClosedLoopDepth};
  }
}

}  // namespace

std::vector<Share> parse_mix(std::string_view text) {
  std::vector<Share> mix;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t mark = item.find_first_of(":=");
    const auto op = static_cast<Op>(choose(item.substr(0, mark), kOpNames));
    const auto weight =
        parse_number<std::uint16_t>(mark == item.npos ? "1" : trim(item.substr(mark + 1)));
    if (!weight || *weight == 0) fail("'{}' needs a weight from 1 to 65535", excerpt(item));
    if (std::ranges::count(mix, op, &Share::op) > 0) fail("{} is given twice", name_of(op));
    mix.push_back({op, *weight});
  }
  return mix;
}

std::string format_mix(const std::vector<Share>& mix) {
  if (mix.size() == 1) return std::string(name_of(mix.front().op));
  std::vector<std::string> items;
  items.reserve(mix.size());
  for (const auto& [op, weight] : mix) items.push_back(fmt::format("{}:{}", name_of(op), weight));
  return join(items, ",");
}

void add_patterns(std::string_view text, std::vector<Pattern>& patterns) {
  const std::span by_name(kPatternNames, static_cast<std::size_t>(Pattern::listed));
  for (const std::string_view word : split(text, ',')) {
    add_once(patterns, static_cast<Pattern>(choose(word, by_name)));
  }
}

std::vector<std::string> name_followers(const std::vector<std::string>& hosts) {
  std::map<std::string_view, std::uint32_t> total;
  std::map<std::string_view, std::uint32_t> named;
  for (const std::string& host : hosts) ++total[host];
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const std::string& host : hosts) {
    names.push_back(total[host] == 1 ? host : fmt::format("{}/{}", host, named[host]++));
  }
  return names;
}

void add_listed_flows(std::string_view text, const std::vector<std::string>& names,
                      Workload& workload) {
  for (const std::string_view item : split(text, ',')) {
    add_once(workload.listed, parse_flow(item, names));
  }
  add_once(workload.patterns, Pattern::listed);
}

void complete(Sweep& sweep) {
  const Workload& workload = sweep.workload;
  if (workload.duration != 0 && workload.count != 0) fail("give --duration or --count, not both");
  if (workload.poisson && !workload.rate.is_open()) fail("--gaps poisson needs a --rate");
  fill_defaults(sweep);
  if (const std::size_t steps = sweep.sizes.size() * sweep.depths.size(); steps > kMostSteps) {
    fail("--size and --depth make a sweep of {} steps, and the most is {}", steps, kMostSteps);
  }
  const auto is_message = [](Share share) { return share.op == Op::send || share.op == Op::rpc; };
  const std::uint64_t size = std::ranges::max(sweep.sizes);
  const std::uint32_t depth = std::ranges::max(sweep.depths);
  if (std::ranges::any_of(workload.mix, is_message) && size * depth > kMostMessageBytes) {
    fail("{} messages of {} are more than {} in flight: lower --depth", depth, format_size(size),
         format_size(kMostMessageBytes));
  }
}

}  // namespace convene::traffic
