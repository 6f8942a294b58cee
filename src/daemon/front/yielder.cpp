#include "daemon/front/yielder.h"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "common/os/system.h"

namespace convene::front {
namespace {

constexpr Millis kSlow = 2;
// Any yield may be the one in which the daemon's own slice ends. So many quick ones excuse that.
constexpr std::uint64_t kQuickYieldsPerSlowOne = 100;
constexpr std::uint64_t kPauseGrowth = 8;
constexpr std::uint64_t kLongestPause = 1 << 16;

}  // namespace

bool Yielder::yield() {
  if (left_of_pause_ > 0) {
    --left_of_pause_;
    return false;
  }
  const Millis before = monotonic_millis();
  sched_yield();
  if (monotonic_millis() - before < kSlow) {
    ++quick_in_a_row_;
  } else if (std::exchange(quick_in_a_row_, 0) >= kQuickYieldsPerSlowOne) {
    pause_ = 0;
  } else {
    left_of_pause_ = pause_ = std::min(kPauseGrowth * pause_ + 1, kLongestPause);
  }
  return true;
}

}  // namespace convene::front
