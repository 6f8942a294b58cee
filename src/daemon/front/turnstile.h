#pragma once

#include <deque>

#include "common/io/loop.h"

namespace convene::front {

class Peer;

// PMI asks for one key at a time. Serving hundreds of such ranks in rotation wakes each of them
// with cold caches every time, so a few are served until they are done, and the rest wait their
// turn. That halves the time of a large exchange.
class Turnstile {
 public:
  Turnstile(io::Loop& loop, std::function<void(Peer&)> serve);

  // Whether the peer may be served now. If not, it is served when a place comes free.
  bool admit(Peer& peer);
  void leave(Peer& peer);
  bool has_queue() const { return !waiting_.empty(); }

 private:
  struct Place {
    Peer* peer;
    bool was_active = true;
    int ticks = 0;
  };

  void tick();
  void fill_places();

  std::function<void(Peer&)> serve_;
  std::size_t capacity_ = 0;
  std::vector<Place> places_;
  std::deque<Peer*> waiting_;
  io::Timer tick_;
  io::Timer fill_soon_;
};

}  // namespace convene::front
