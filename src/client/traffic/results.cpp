#include "client/traffic/results.h"

namespace convene::traffic {

Figures figures_of(const Tally& tally) {
  const Histogram& latency = tally.latency;
  const double seconds = static_cast<double>(tally.elapsed) / 1e9;
  const auto per_second = [&](std::uint64_t amount) {
    return seconds == 0 ? 0 : static_cast<double>(amount) / seconds;
  };
  const auto micros = [](Nanos time) { return static_cast<double>(time) / 1e3; };
  return {.mb_per_s = per_second(tally.bytes) / 1e6,
          .ops_per_s = per_second(latency.count()),
          .seconds = seconds,
          .completed = latency.count(),
          .failed = tally.failed,
          .unfinished = tally.unfinished,
          .min_us = micros(latency.min()),
          .p50_us = micros(latency.percentile(50)),
          .p99_us = micros(latency.percentile(99)),
          .p999_us = micros(latency.percentile(99.9)),
          .max_us = micros(latency.max())};
}

void StepTotals::add(const FlowTally& row) {
  overall_.merge(row.tally);
  ops_[row.op].merge(row.tally);
  flows_[{row.pattern, row.ends}].merge(row.tally);
}

StepResult StepTotals::result(const Workload& workload, bool complete) const {
  StepResult step{workload.size, workload.depth, complete, figures_of(overall_)};
  for (const auto& [op, tally] : ops_) step.ops[op] = figures_of(tally);
  for (const auto& [flow, tally] : flows_) step.flows[flow] = figures_of(tally);
  return step;
}

}  // namespace convene::traffic
