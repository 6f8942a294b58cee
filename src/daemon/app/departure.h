#pragma once

#include <optional>

#include "common/io/loop.h"

namespace convene::app {

// Stops the loop when the daemon has been told to go and nothing holds it up. It waits for ranks as
// long as they take, and then only a short time for anything else.
class Departure {
 public:
  enum class Holdup { ranks, children, unsent_frames, none };

  Departure(io::Loop& loop, std::function<Holdup()> holdup);

  void begin();
  bool has_begun() const { return latest_.has_value(); }
  // Call when a holdup may have gone.
  void review() { check_.soon(); }

 private:
  void check();

  io::Loop& loop_;
  std::function<Holdup()> holdup_;
  io::Timer check_;
  std::optional<Millis> latest_;
};

}  // namespace convene::app
