#pragma once

#include <string>
#include <vector>

#include "common/os/system.h"
#include "common/wire/frame.h"

namespace convene {

// Where the time of a launch goes, for --timing.
class Timing {
 public:
  // The step of that name ends now, unless it has ended before.
  void mark(std::string_view step);
  void on_frame(const wire::Frame& frame);
  std::string describe() const;

 private:
  struct Step {
    std::string_view name;
    std::int64_t end;
  };

  std::int64_t start_ = monotonic_micros();
  std::vector<Step> steps_;
};

}  // namespace convene
