#include "daemon/front/background_task.h"

#include <system_error>
#include <thread>

#include "common/base/error.h"

namespace convene::front {

BackgroundTask::BackgroundTask(io::Loop& loop, std::function<void()> work, io::Callback then) try
    : pipe_(make_pipe()),
      finished_(loop, pipe_.reader.get(), io::Watch::readable, [this, then = std::move(then)] {
        finished_.enable(false);
        const std::lock_guard results_are_visible(*working_);
        then();
      }) {
  std::thread([work = std::move(work), writer = std::move(pipe_.writer), working = working_] {
    const std::lock_guard lock(*working);
    work();
  }).detach();
} catch (const std::system_error& error) {
  fail("cannot start a thread: {}", error.what());
}

}  // namespace convene::front
