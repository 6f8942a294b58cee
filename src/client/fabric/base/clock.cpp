#include "client/fabric/base/clock.h"

#include <ctime>

namespace convene::fabric {

Nanos now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

Nanos deadline_after(int milliseconds) {
  return milliseconds < 0 ? kNever : now() + milliseconds * kMillisecond;
}

bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                Nanos deadline, const std::function<bool()>& ready) {
  if (deadline != kNever) {
    return changed.wait_for(lock, std::chrono::nanoseconds(deadline - now()), ready);
  }
  changed.wait(lock, ready);
  return true;
}

}  // namespace convene::fabric
