#pragma once

#include <optional>
#include <random>

#include "client/traffic/patterns.h"
#include "client/traffic/tally.h"

namespace convene::traffic {

// One follower's part in a workload: which operation to start and when, and the tally of how they
// ended. It has no clock and no fabric. Times count from the start of the step.
class Load {
 public:
  struct Operation {
    Op op;
    Follower target;
    // Latency counts from here, so that a stall shows in every operation that it held back.
    Nanos scheduled;
    std::uint32_t flow;
    std::uint32_t row;
  };

  // How long after the duration an open loop may still start what it owes.
  static constexpr Nanos kCatchUp = 500 * kNanosPerMilli;

  Load(Follower self, const std::vector<Flow>& flows, const Workload& workload);

  // An operation to start now, if there is one.
  std::optional<Operation> next(Nanos now);
  // When `next` may give more, even if nothing completes. kNever if only a completion can help.
  Nanos next_due() const;
  void complete(const Operation& operation, Nanos now);
  // The flow sends no more to that target.
  void record_failure(const Operation& operation);
  void abandon(const Operation& operation);
  // Starts nothing more.
  void stop(Nanos now);

  std::uint32_t in_flight() const;
  bool finished() const;
  // What happened since the last call.
  std::vector<FlowTally> take_tallies();

 private:
  struct Target {
    Follower follower;
    std::uint32_t first_row;  // one row follows for each operation of the mix
  };
  struct FlowState {
    std::vector<Target> targets;
    bool is_random = false;
    std::uint32_t depth = 1;
    std::uint32_t in_flight = 0;
    std::uint64_t started = 0;
    double due = 0;  // in an open loop
    bool ended = false;
    std::vector<FlowTally> rows;
    Nanos elapsed = 0;
  };

  void add_flow(Follower self, const Flow& flow);
  bool is_over(const FlowState& flow, Nanos now) const;
  void end(FlowState& flow, Nanos now);
  void count_unfinished(FlowState& flow, std::uint64_t operations) const;
  Operation draw(std::uint32_t flow_index, Nanos now);
  std::uint32_t draw_share();
  Tally& settle(const Operation& operation);

  Workload workload_;
  Nanos duration_;
  std::uint32_t total_weight_ = 0;
  double mean_gap_ = 0;  // 0 in a closed loop
  std::mt19937_64 random_;
  std::vector<FlowState> flows_;
};

}  // namespace convene::traffic
