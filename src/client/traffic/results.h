// A benchmark's tallies, merged across followers and boiled down to figures.
#pragma once

#include <map>

#include "client/traffic/tally.h"

namespace convene::traffic {

struct Figures {
  double mb_per_s = 0;
  double ops_per_s = 0;
  double seconds = 0;
  std::uint64_t completed = 0;
  std::uint64_t failed = 0;
  std::uint64_t unfinished = 0;
  double min_us = 0;
  double p50_us = 0;
  double p99_us = 0;
  double p999_us = 0;
  double max_us = 0;
};

Figures figures_of(const Tally& tally);

using FlowKey = std::pair<Pattern, Pair>;

struct StepResult {
  std::uint64_t size = 0;
  std::uint32_t depth = 0;
  bool complete = true;
  Figures overall;
  std::map<Op, Figures> ops;
  std::map<FlowKey, Figures> flows;
};

class StepTotals {
 public:
  void add(const FlowTally& row);
  const Tally& overall() const { return overall_; }
  StepResult result(const Workload& workload, bool complete) const;

 private:
  Tally overall_;
  std::map<Op, Tally> ops_;
  std::map<FlowKey, Tally> flows_;
};

struct BenchResults {
  std::vector<std::string> paths;     // "tcp on eth0"
  std::vector<std::string> problems;  // why operations failed
  std::vector<StepResult> steps;
};

}  // namespace convene::traffic
