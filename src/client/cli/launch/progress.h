#pragma once

#include "client/cli/launch/follower.h"

namespace convene {

// On a terminal, a line that says what a slow launch waits for, or how far an array has come.
class Progress {
 public:
  Progress();

  void on_frame(const wire::Frame& frame, bool is_array);
  void advance(Follower& follower, Control& control);
  Millis deadline() const { return next_; }

 private:
  Millis next_;  // kForever once there is nothing more to show
  bool asked_ = false;
  std::string line_;
};

}  // namespace convene
