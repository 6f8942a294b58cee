// Waiting for a run to end, for the commands that are not its launcher.
#pragma once

#include <functional>

#include "client/cli/jobs/subject.h"

namespace convene {

// Gives how the subject ended. `on_event`, if it is given, gets a run's output and messages from
// their start, and is called with nothing now and then while there are none.
using OnEvent = std::function<void(const std::optional<wire::Frame>&)>;
wire::RunEnded await_end(const Subject& subject, const OnEvent& on_event = {});

}  // namespace convene
