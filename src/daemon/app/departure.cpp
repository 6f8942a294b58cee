#include "daemon/app/departure.h"

#include "common/os/system.h"

namespace convene::app {
namespace {

constexpr Millis kPatience = 3000;  // once this host has no ranks left
constexpr Millis kPoll = 20;
constexpr Millis kPollForFrames = 1;  // nothing calls `review` for those

}  // namespace

Departure::Departure(io::Loop& loop, std::function<Holdup()> holdup)
    : loop_(loop), holdup_(std::move(holdup)), check_(loop, [this] { check(); }) {}

void Departure::begin() {
  if (!latest_) latest_ = monotonic_millis() + kPatience;
  review();
}

void Departure::check() {
  if (!latest_) return;
  const Holdup holdup = holdup_();
  const Millis now = monotonic_millis();
  if (holdup == Holdup::ranks) latest_ = now + kPatience;
  if (holdup == Holdup::none || now >= *latest_) return loop_.stop();
  check_.start(holdup == Holdup::unsent_frames ? kPollForFrames : kPoll);
}

}  // namespace convene::app
