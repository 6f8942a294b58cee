#include "daemon/app/slurm_signals.h"

#include <csignal>

#include "common/os/system.h"

namespace convene::app {
namespace {

constexpr Millis kWait = 500;
constexpr Millis kBetweenContAndTerm = 5000;
constexpr std::size_t kMostHeld = 1024;

}  // namespace

SlurmSignals::SlurmSignals(io::Loop& loop, bool in_step, Deliver deliver)
    : in_step_(in_step), deliver_(std::move(deliver)), timer_(loop, [this] { release_due(); }) {}

void SlurmSignals::on_order(const wire::SignalRanks& order) {
  const int signal = order.signal;
  if (signal == SIGKILL || signal == SIGSTOP || signal == SIGCONT) return deliver_(order);
  if (!in_step_ || order.ending || held_.size() == kMostHeld || came_lately(signal, kWait)) {
    return deliver_unless_it_came(order);
  }
  held_.push_back({order, monotonic_millis() + kWait});
  if (held_.size() == 1) timer_.start(kWait);
}

void SlurmSignals::on_signal(int signal) {
  came_at_[signal] = monotonic_millis();
  held_.remove_if([&](const Held& held) { return held.order.signal == signal; });
}

bool SlurmSignals::job_is_ending() const {
  return came_lately(SIGCONT, kBetweenContAndTerm) && came_lately(SIGTERM, kBetweenContAndTerm);
}

bool SlurmSignals::came_lately(int signal, Millis within) const {
  const auto came = came_at_.find(signal);
  return came != came_at_.end() && monotonic_millis() - came->second < within;
}

// An order to end still starts the grace period.
void SlurmSignals::deliver_unless_it_came(wire::SignalRanks order) {
  if (came_lately(order.signal, kWait) || (order.signal == SIGTERM && job_is_ending())) {
    order.signal = 0;
  }
  deliver_(order);
}

void SlurmSignals::release_due() {
  const Millis now = monotonic_millis();
  for (; !held_.empty() && held_.front().due <= now; held_.pop_front()) {
    deliver_(held_.front().order);
  }
  if (!held_.empty()) timer_.start(held_.front().due - now);
}

}  // namespace convene::app
