#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "common/base/ids.h"
#include "common/os/fd.h"

namespace convene::pmix {

// Work for the main thread. libpmix calls back on a thread of its own, where the only safe thing
// is to copy the arguments and post the rest here.
class Agenda {
 public:
  using Task = std::function<void()>;
  Agenda();

  // From any thread. Tasks that are due together run in the order they were posted.
  void post(Task task, Millis delay = 0);
  // Readable after a post.
  int fd() const { return bell_.get(); }
  // Gives the milliseconds until the next task, or -1 if there is none.
  int run_due();

 private:
  std::mutex mutex_;
  std::multimap<Millis, Task> tasks_;
  Fd bell_;
};

}  // namespace convene::pmix
