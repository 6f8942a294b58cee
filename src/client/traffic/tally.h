#pragma once

#include <algorithm>

#include "client/traffic/histogram.h"

namespace convene::traffic {

// The outcome of some operations. Tallies merge, over time and across followers.
struct Tally {
  Histogram latency;  // of those that completed
  std::uint64_t bytes = 0;
  std::uint64_t failed = 0;
  std::uint64_t unfinished = 0;
  Nanos elapsed = 0;  // from the start of the step to the last moment that is counted

  bool empty() const { return latency.count() + failed + unfinished == 0; }
  void merge(const Tally& other) {
    latency.merge(other.latency);
    bytes += other.bytes;
    failed += other.failed;
    unfinished += other.unfinished;
    elapsed = std::max(elapsed, other.elapsed);
  }

  void fields(wire::Fields& f) {
    f("latency", latency)("bytes", bytes)("failed", failed)("unfinished", unfinished);
    f("elapsed", elapsed);
  }
};

struct FlowTally {
  Pattern pattern = Pattern::pair;
  Pair ends;
  Op op = Op::put;
  Tally tally;
  void fields(wire::Fields& f) { f("pattern", pattern)("ends", ends)("op", op)("tally", tally); }
};

}  // namespace convene::traffic
