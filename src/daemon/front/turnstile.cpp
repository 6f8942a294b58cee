#include "daemon/front/turnstile.h"

#include <algorithm>
#include <utility>

#include "common/os/system.h"

namespace convene::front {
namespace {

constexpr std::size_t kPlacesPerCpu = 8;
// A peer loses its place after a tick without a request, or when it has had it for long.
constexpr Millis kTick = 2;
constexpr int kLongestStay = 50;  // in ticks

}  // namespace

Turnstile::Turnstile(io::Loop& loop, std::function<void(Peer&)> serve)
    : serve_(std::move(serve)),
      tick_(loop, [this] { tick(); }),
      fill_soon_(loop, [this] { fill_places(); }) {}

bool Turnstile::admit(Peer& peer) {
  if (capacity_ == 0) capacity_ = kPlacesPerCpu * usable_cpu_count();
  for (Place& place : places_) {
    if (place.peer != &peer) continue;
    place.was_active = true;
    return true;
  }
  // One that sends more while it waits is served at once, so that nothing piles up here.
  if (std::erase(waiting_, &peer) > 0) return true;
  if (places_.size() < capacity_) {
    places_.push_back({&peer});
    return true;
  }
  waiting_.push_back(&peer);
  if (!tick_.is_pending()) tick_.start(kTick);
  return false;
}

void Turnstile::leave(Peer& peer) {
  std::erase(waiting_, &peer);
  std::erase_if(places_, [&](const Place& place) { return place.peer == &peer; });
  if (!waiting_.empty()) fill_soon_.soon();
}

void Turnstile::tick() {
  for (Place& place : places_) {
    if (!std::exchange(place.was_active, false) || ++place.ticks > kLongestStay) {
      place.peer = nullptr;
    }
  }
  std::erase_if(places_, [](const Place& place) { return place.peer == nullptr; });
  fill_places();
  if (!waiting_.empty()) tick_.start(kTick);
}

void Turnstile::fill_places() {
  while (places_.size() < capacity_ && !waiting_.empty()) {
    Peer& peer = *waiting_.front();
    waiting_.pop_front();
    places_.push_back({&peer});
    serve_(peer);
  }
}

}  // namespace convene::front
