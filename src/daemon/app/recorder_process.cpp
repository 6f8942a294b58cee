#include "daemon/app/recorder_process.h"

#include "common/base/log.h"
#include "common/os/system.h"

namespace convene::app {

// The root learns that it has ended, or could not start, as of any client: its connection closes.
void RecorderProcess::start_unless_running() {
  if (peers_.has_client(wire::kRecorderSerial)) return;
  auto [ours, theirs] = make_socket_pair();
  exec::Subprocess::Request request{.argv = {path_of_program("convene-recorder")},
                                    .input_fd = std::move(theirs)};
  process_ = std::make_unique<exec::Subprocess>(
      loop_, children_, std::move(request), [this](const auto& outcome) {
        if (!outcome.succeeded())
          log(LogLevel::warn, "the recorder failed: {}", outcome.describe());
        process_.reset();
        on_exit_();
      });
  peers_.add_client(std::move(ours), wire::kRecorderSerial);
}

void RecorderProcess::dismiss() {
  peers_.deliver({wire::kRecorderSerial, wire::Close::kKind});
}

}  // namespace convene::app
