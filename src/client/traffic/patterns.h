// Who sends to whom.
#pragma once

#include "client/traffic/plan.h"

namespace convene::traffic {

// A stream of operations from one follower, with a depth and a rate of its own.
struct Flow {
  Pattern pattern = Pattern::pair;
  std::vector<Follower> targets;  // taken in turn, or at random if that is the pattern
};

// The flows that start at `self`, when the patterns are laid over `members` in order.
std::vector<Flow> flows_from(Follower self, const std::vector<Follower>& members,
                             const Workload& workload);

// Pairs that can be tested at once, because no two share a follower.
using Round = std::vector<Pair>;

// Every pair once, the earlier member first, in N - 1 rounds; N if N is odd.
std::vector<Round> round_robin(const std::vector<Follower>& members);
std::vector<Round> pack_into_rounds(std::vector<Pair> pairs);

}  // namespace convene::traffic
