#include "client/traffic/load.h"

#include <cmath>
#include <utility>

namespace convene::traffic {
namespace {

// Past this, a row for every target would bury the leader: rows grow as the square.
constexpr std::size_t kMostTargetsCountedApart = 32;

double mean_gap_of(const Workload& workload, std::uint32_t total_weight) {
  if (!workload.rate.is_open()) return 0;
  if (workload.rate.ops_per_s > 0) return 1e9 / workload.rate.ops_per_s;
  std::uint64_t bytes = 0;
  for (const auto& [op, weight] : workload.mix) bytes += weight * bytes_moved(op, workload.size);
  return 1e9 * static_cast<double>(bytes) / total_weight / workload.rate.bytes_per_s;
}

}  // namespace

Load::Load(Follower self, const std::vector<Flow>& flows, const Workload& workload)
    : workload_(workload),
      duration_(workload.duration == 0 ? kNever : workload.duration * kNanosPerMilli),
      random_(std::uint64_t{workload.seed} << 32 | self) {
  for (const Share& share : workload.mix) total_weight_ += share.weight;
  mean_gap_ = mean_gap_of(workload, total_weight_);
  for (const Flow& flow : flows) add_flow(self, flow);
}

void Load::add_flow(Follower self, const Flow& flow) {
  FlowState& state = flows_.emplace_back();
  state.is_random = flow.pattern == Pattern::random;
  state.depth = flow.pattern == Pattern::pingpong ? 1 : workload_.depth;
  const bool apart = flow.targets.size() <= kMostTargetsCountedApart;
  for (const Follower target : flow.targets) {
    if (apart || state.targets.empty()) {
      for (const Share& share : workload_.mix) {
        state.rows.push_back({flow.pattern, {self, apart ? target : kAnyFollower}, share.op});
      }
    }
    state.targets.push_back(
        {target, static_cast<std::uint32_t>(state.rows.size() - workload_.mix.size())});
  }
}

std::optional<Load::Operation> Load::next(Nanos now) {
  for (std::uint32_t index = 0; index < flows_.size(); ++index) {
    FlowState& flow = flows_[index];
    if (!flow.ended && is_over(flow, now)) end(flow, now);
    if (!flow.ended && flow.in_flight < flow.depth && flow.due <= static_cast<double>(now)) {
      return draw(index, now);
    }
  }
  return std::nullopt;
}

bool Load::is_over(const FlowState& flow, Nanos now) const {
  if (flow.targets.empty()) return true;
  if (workload_.count != 0) return flow.started == workload_.count;
  if (mean_gap_ == 0) return now >= duration_ && flow.started > 0;
  return flow.due >= static_cast<double>(duration_) || now - kCatchUp >= duration_;
}

void Load::end(FlowState& flow, Nanos now) {
  flow.ended = true;
  if (mean_gap_ == 0 || flow.targets.empty()) return;
  const auto until = static_cast<double>(std::min(now, duration_));
  auto owed = static_cast<std::uint64_t>(std::ceil(std::max(until - flow.due, 0.0) / mean_gap_));
  if (workload_.count != 0) owed = std::min(owed, workload_.count - flow.started);
  count_unfinished(flow, owed);
  // The gap after the last operation is part of what was offered.
  if (flow.due >= static_cast<double>(duration_)) flow.elapsed = std::max(flow.elapsed, duration_);
}

// Shares them out as they would have been drawn.
void Load::count_unfinished(FlowState& flow, std::uint64_t operations) const {
  std::uint64_t weight_left = std::uint64_t{total_weight_} * flow.targets.size();
  for (const Target& target : flow.targets) {
    std::uint32_t row = target.first_row;
    for (const auto& [op, weight] : workload_.mix) {
      const std::uint64_t part = operations / weight_left * weight;
      flow.rows[row++].tally.unfinished += weight == weight_left ? operations : part;
      operations -= part;
      weight_left -= weight;
    }
  }
}

Load::Operation Load::draw(std::uint32_t flow_index, Nanos now) {
  FlowState& flow = flows_[flow_index];
  const Target& target =
      flow.targets[(flow.is_random ? random_() : flow.started) % flow.targets.size()];
  const std::uint32_t share = draw_share();
  const Nanos scheduled = mean_gap_ == 0 ? now : static_cast<Nanos>(flow.due);
  flow.due += mean_gap_ * (workload_.poisson ? std::exponential_distribution()(random_) : 1);
  ++flow.started;
  ++flow.in_flight;
  return {workload_.mix[share].op, target.follower, scheduled, flow_index,
          target.first_row + share};
}

std::uint32_t Load::draw_share() {
  if (workload_.mix.size() == 1) return 0;
  std::uint64_t ticket = random_() % total_weight_;
  std::uint32_t share = 0;
  while (ticket >= workload_.mix[share].weight) ticket -= workload_.mix[share++].weight;
  return share;
}

Nanos Load::next_due() const {
  Nanos due = kNever;
  for (const FlowState& flow : flows_) {
    if (flow.ended || flow.in_flight == flow.depth) continue;
    due = std::min(due, static_cast<Nanos>(std::ceil(std::min(flow.due, 0x1p62))));
  }
  return due;
}

Tally& Load::settle(const Operation& operation) {
  FlowState& flow = flows_[operation.flow];
  --flow.in_flight;
  return flow.rows[operation.row].tally;
}

void Load::complete(const Operation& operation, Nanos now) {
  Nanos& elapsed = flows_[operation.flow].elapsed;
  elapsed = std::max(elapsed, now);
  Tally& tally = settle(operation);
  tally.latency.record(now - operation.scheduled);
  tally.bytes += bytes_moved(operation.op, workload_.size);
}

// A failure may take a whole time limit to show, so it does not add to the time measured.
void Load::record_failure(const Operation& operation) {
  ++settle(operation).failed;
  std::erase_if(flows_[operation.flow].targets,
                [&](const Target& target) { return target.follower == operation.target; });
}

void Load::abandon(const Operation& operation) {
  ++settle(operation).unfinished;
}

void Load::stop(Nanos now) {
  for (FlowState& flow : flows_) {
    if (!flow.ended) end(flow, now);
  }
}

std::uint32_t Load::in_flight() const {
  std::uint32_t count = 0;
  for (const FlowState& flow : flows_) count += flow.in_flight;
  return count;
}

bool Load::finished() const {
  return in_flight() == 0 && std::ranges::all_of(flows_, &FlowState::ended);
}

std::vector<FlowTally> Load::take_tallies() {
  std::vector<FlowTally> taken;
  for (FlowState& flow : flows_) {
    for (FlowTally& row : flow.rows) {
      row.tally.elapsed = flow.elapsed;
      taken.push_back({row.pattern, row.ends, row.op, std::exchange(row.tally, {})});
    }
  }
  return taken;
}

}  // namespace convene::traffic
