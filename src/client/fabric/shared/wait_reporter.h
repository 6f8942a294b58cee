#pragma once

#include <memory>
#include <mutex>
#include <string_view>

#include "client/fabric/base/clock.h"

namespace convene {
class FrameConnection;
}

namespace convene::fabric {

// Ranks ask each other for their regions, so the daemon does not see one wait for a name that is
// misspelt. This shows it to `convene why`: as long as the wait lasts, it keeps a get under way for
// a key that nobody puts. Each get times out soon after the next is sent, so none has to be taken
// back. It connects only once a wait has lasted, never blocks, and ignores every failure.
class WaitReporter {
 public:
  static constexpr Nanos kInterval = 400 * kMillisecond;

  WaitReporter();
  ~WaitReporter();
  // Call once in each interval.
  void report(uint32_t waiter, uint32_t owner, std::string_view region, Nanos waited);

 private:
  std::mutex mutex_;
  std::unique_ptr<FrameConnection> daemon_;
};

}  // namespace convene::fabric
