#pragma once

#include "client/traffic/plan.h"

namespace convene::traffic {

// Progress on standard error: on a terminal one line that is drawn again and again, and in a log
// a line for each update.
class LiveLine {
 public:
  explicit LiveLine(const Display& display) : display_(display) {}

  bool is_due() const;
  // Does nothing unless an update is due.
  void show(std::string_view text);
  void clear();

 private:
  const Display& display_;
  Millis due_ = 0;
  bool drawn_ = false;
};

}  // namespace convene::traffic
