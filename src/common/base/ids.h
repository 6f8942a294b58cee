#pragma once

#include <compare>
#include <cstdint>

namespace convene {

using Rank = std::uint32_t;
using JobNumber = std::uint32_t;  // counts from 1 within a tree
using HostIndex = std::uint32_t;  // position in the tree; the root is 0
using Millis = std::int64_t;

inline constexpr HostIndex kRootHost = 0;
inline constexpr Rank kNoRank = 0xffffffff;
// The owner of keys that belong to a whole job, as PMI's do.
inline constexpr Rank kJobWide = 0xfffffffe;
inline constexpr Millis kForever = -1;

struct Proc {
  JobNumber job = 0;
  Rank rank = 0;
  std::strong_ordering operator<=>(const Proc&) const = default;
};

enum class Scope : std::uint8_t { local = 1, remote = 2, global = 3 };

constexpr bool is_visible(Scope scope, bool on_same_host) {
  return scope == Scope::global || (scope == Scope::local) == on_same_host;
}

// The same numbers as in <convene/convene.h>.
enum class Status : std::int32_t {
  ok = 0,
  invalid = -1,
  not_found = -2,
  scope = -3,
  timeout = -4,
  rank_gone = -5,
  job_ending = -6,
  limit = -7,
  exists = -8,
  spawn_failed = -9,
  protocol = -10,
  denied = -11,
  unreachable = -12,
  system = -13,
};

}  // namespace convene
