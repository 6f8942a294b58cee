#include "client/traffic/patterns.h"

#include <algorithm>

namespace convene::traffic {
namespace {

std::vector<Follower> targets_of(std::size_t position, const std::vector<Follower>& members,
                                 Pattern pattern) {
  // Each starts with its successor, so that they do not all begin with the same target.
  std::vector<Follower> others(members.size() - 1);
  for (std::size_t i = 0; i < others.size(); ++i) {
    others[i] = members[(position + 1 + i) % members.size()];
  }
  switch (pattern) {
    case Pattern::pair:
    case Pattern::pingpong:
      return position == 0 ? std::vector{members[1]} : std::vector<Follower>{};
    case Pattern::both:
      return position < 2 ? std::vector{members[1 - position]} : std::vector<Follower>{};
    case Pattern::ring:
      return {others.front()};
    case Pattern::incast:
      return position > 0 ? std::vector{members[0]} : std::vector<Follower>{};
    case Pattern::alltoall:
    case Pattern::random:
      return others;
    case Pattern::listed:
      break;
  }
  return {};
}

}  // namespace

std::vector<Flow> flows_from(Follower self, const std::vector<Follower>& members,
                             const Workload& workload) {
  std::vector<Flow> flows;
  const std::size_t position = std::ranges::find(members, self) - members.begin();
  if (position == members.size() || members.size() < 2) return flows;
  for (const Pattern pattern : workload.patterns) {
    std::vector<Follower> targets = targets_of(position, members, pattern);
    if (!targets.empty()) flows.push_back({pattern, std::move(targets)});
  }
  for (const auto& [from, to] : workload.listed) {
    if (from == self && std::ranges::count(members, to) > 0) {
      flows.push_back({Pattern::listed, {to}});
    }
  }
  return flows;
}

// The circle method: the last seat stays put while the others turn. If N is odd it is empty.
std::vector<Round> round_robin(const std::vector<Follower>& members) {
  if (members.size() < 2) return {};
  const std::size_t turning = members.size() - 1 + members.size() % 2;
  std::vector<Round> rounds(turning);
  for (std::size_t turn = 0; turn < turning; ++turn) {
    for (std::size_t step = 0; step <= turning / 2; ++step) {
      const std::size_t one = (turn + step) % turning;
      const std::size_t other = step == 0 ? turning : (turn + turning - step) % turning;
      if (other == members.size()) continue;
      rounds[turn].push_back({members[std::min(one, other)], members[std::max(one, other)]});
    }
  }
  return rounds;
}

std::vector<Round> pack_into_rounds(std::vector<Pair> pairs) {
  std::vector<Round> rounds;
  while (!pairs.empty()) {
    Round& round = rounds.emplace_back();
    RankSet busy;
    std::vector<Pair> later;
    for (const Pair& pair : pairs) {
      if (busy.contains(pair.from) || busy.contains(pair.to)) {
        later.push_back(pair);
        continue;
      }
      round.push_back(pair);
      busy.add(pair.from);
      busy.add(pair.to);
    }
    pairs = std::move(later);
  }
  return rounds;
}

}  // namespace convene::traffic
