#include "daemon/front/pmix/agenda.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <climits>

#include "common/base/error.h"
#include "common/os/system.h"

namespace convene::pmix {

Agenda::Agenda() : bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!bell_) fail_errno("cannot make an eventfd");
}

void Agenda::post(Task task, Millis delay) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.emplace(monotonic_millis() + delay, std::move(task));
  }
  eventfd_write(bell_.get(), 1);
}

int Agenda::run_due() {
  eventfd_t rings = 0;
  eventfd_read(bell_.get(), &rings);
  for (;;) {
    std::unique_lock lock(mutex_);
    if (tasks_.empty()) return -1;
    const Millis wait = tasks_.begin()->first - monotonic_millis();
    if (wait > 0) return static_cast<int>(std::min<Millis>(wait, INT_MAX));
    const auto due = tasks_.extract(tasks_.begin());
    lock.unlock();
    due.mapped()();
  }
}

}  // namespace convene::pmix
