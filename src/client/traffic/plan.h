// What `convene fabric` was asked to do. The command hands it to the leader, and the leader to its
// followers. Followers are numbered from 0, as their ranks are; the leader is the last rank.
#pragma once

#include "common/base/ids.h"
#include "common/wire/codec.h"

namespace convene::traffic {

using Follower = Rank;
using Nanos = std::int64_t;

// As a target: all of a flow's, where there are too many to count apart.
inline constexpr Follower kAnyFollower = kNoRank;
inline constexpr Nanos kNanosPerMilli = 1000000;
inline constexpr Nanos kNever = INT64_MAX;
inline constexpr const char* kPlanVariable = "CONVENE_TRAFFIC_PLAN";
// The exit status when the fabric, and not the command, is at fault.
inline constexpr int kFaultStatus = 1;

enum class Op : std::uint8_t { put, get, send, rpc, fetch_add, compare_swap };
enum class Pattern : std::uint8_t { pair, both, pingpong, ring, incast, alltoall, random, listed };
enum class Format : std::uint8_t { table, json, csv };

inline constexpr std::string_view kOpNames[] = {"put", "get",       "send",
                                                "rpc", "fetch-add", "compare-swap"};
inline constexpr std::string_view kPatternNames[] = {"pair",   "both",     "pingpong", "ring",
                                                     "incast", "alltoall", "random",   "listed"};

inline std::string_view name_of(Op op) {
  return kOpNames[static_cast<int>(op)];
}
inline std::string_view name_of(Pattern pattern) {
  return kPatternNames[static_cast<int>(pattern)];
}

inline bool is_atomic(Op op) {
  return op == Op::fetch_add || op == Op::compare_swap;
}
// An atomic moves one word, whatever size was asked for.
inline std::uint64_t bytes_moved(Op op, std::uint64_t size) {
  return is_atomic(op) ? sizeof(std::uint64_t) : size;
}

struct Share {
  Op op = Op::put;
  std::uint32_t weight = 1;
  void fields(wire::Fields& f) { f("op", op)("weight", weight); }
};

struct Pair {
  Follower from = 0;
  Follower to = 0;
  std::strong_ordering operator<=>(const Pair&) const = default;
  void fields(wire::Fields& f) { f("from", from)("to", to); }
};

// What each flow offers in an open loop. With both at zero the loop is closed.
struct Rate {
  double ops_per_s = 0;
  double bytes_per_s = 0;
  bool is_open() const { return ops_per_s > 0 || bytes_per_s > 0; }
  void fields(wire::Fields& f) { f("ops_per_s", ops_per_s)("bytes_per_s", bytes_per_s); }
};

// One point of a sweep.
struct Workload {
  std::vector<Share> mix = {Share{}};
  std::vector<Pattern> patterns;
  std::vector<Pair> listed;
  std::uint64_t size = 0;
  std::uint32_t depth = 1;  // the most operations that a flow has in flight
  Rate rate;
  bool poisson = false;
  Millis duration = 0;      // 0: until the count is reached
  std::uint64_t count = 0;  // for each flow; 0: until the duration has passed
  std::uint32_t seed = 1;
  void fields(wire::Fields& f) {
    f("mix", mix)("patterns", patterns)("listed", listed)("size", size)("depth", depth);
    f("rate", rate)("poisson", poisson)("duration", duration)("count", count)("seed", seed);
  }
};

struct Sweep {
  Workload workload;
  std::vector<std::uint64_t> sizes;
  std::vector<std::uint32_t> depths;
  Millis warmup = 200;
  void fields(wire::Fields& f) {
    f("workload", workload)("sizes", sizes)("depths", depths)("warmup", warmup);
  }
};

// What a link must meet to pass a check. Zero turns a threshold off.
struct Thresholds {
  double outlier_factor = 1.5;
  double min_mb_per_s = 0;
  double max_latency_us = 0;
  void fields(wire::Fields& f) {
    f("outlier_factor", outlier_factor)("min_mb_per_s", min_mb_per_s);
    f("max_latency_us", max_latency_us);
  }
};

// How followers open the fabric.
struct Access {
  std::string devices;
  std::string transports;
  Millis pair_timeout = 0;  // how long a peer may owe an answer
  bool poll = false;        // never sleep
  void fields(wire::Fields& f) {
    f("devices", devices)("transports", transports)("pair_timeout", pair_timeout)("poll", poll);
  }
};

struct Display {
  Format format = Format::table;
  bool by_flow = false;
  std::string plot;
  bool colour = false;
  std::uint32_t columns = 80;
  bool live_line = false;  // one line of a terminal, drawn again and again
  bool live_log = false;   // a new line each time
  void fields(wire::Fields& f) {
    f("format", format)("by_flow", by_flow)("plot", plot)("colour", colour)("columns", columns);
    f("live_line", live_line)("live_log", live_log);
  }
};

struct Plan {
  bool is_check = false;
  Access access;
  std::uint32_t quorum = 0;  // 0: every follower
  Millis join_timeout = 30000;
  Millis dead_after = 15000;
  Thresholds thresholds;
  Sweep sweep;
  Display display;
  void fields(wire::Fields& f) {
    f("is_check", is_check)("access", access)("quorum", quorum)("join_timeout", join_timeout);
    f("dead_after", dead_after)("thresholds", thresholds)("sweep", sweep)("display", display);
  }
};

}  // namespace convene::traffic
