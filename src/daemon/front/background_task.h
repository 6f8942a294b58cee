#pragma once

#include <mutex>

#include "common/io/loop.h"
#include "common/os/fd.h"

namespace convene::front {

// Work that may block, such as reading from a file server, on a thread of its own. Nothing ever
// waits for that thread: if the task is destroyed first, `work` runs on and `then` is not called.
// So `work` must own all that it uses, and must not throw.
class BackgroundTask {
 public:
  // `then` runs on the loop. Throws Error if threads or descriptors are short.
  BackgroundTask(io::Loop& loop, std::function<void()> work, io::Callback then);
  bool is_running() const { return finished_.is_enabled(); }

 private:
  std::shared_ptr<std::mutex> working_ = std::make_shared<std::mutex>();
  Pipe pipe_;  // the thread closes its writer at the end
  io::Watch finished_;
};

}  // namespace convene::front
