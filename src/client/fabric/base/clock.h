#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <limits>
#include <mutex>

namespace convene::fabric {

using Nanos = int64_t;  // a span, or a moment on the monotonic clock
constexpr Nanos kMillisecond = 1'000'000;
constexpr Nanos kSecond = 1000 * kMillisecond;
constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

Nanos now();
// kNever for a negative limit.
Nanos deadline_after(int milliseconds);

// Waits on a condition variable until `ready`, or returns false at the deadline.
bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                Nanos deadline, const std::function<bool()>& ready);

}  // namespace convene::fabric
