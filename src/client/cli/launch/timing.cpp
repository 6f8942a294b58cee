#include "client/cli/launch/timing.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/wire/control_messages.h"

namespace convene {

void Timing::mark(std::string_view step) {
  if (std::ranges::count(steps_, step, &Step::name) > 0) return;
  steps_.push_back({step, monotonic_micros()});
}

void Timing::on_frame(const wire::Frame& frame) {
  if (frame.is<wire::Submit>() || frame.is<wire::TreeSpec>()) mark("reaching the first daemon");
  if (frame.is<wire::TreeSpec>()) mark("starting the other daemons");
  if (frame.is<wire::JobStarted>()) mark("starting the ranks");
}

std::string Timing::describe() const {
  const auto line = [](std::int64_t micros, std::string_view what) {
    return fmt::format("\n{:7}.{:02} ms  {}", micros / 1000, micros % 1000 / 10, what);
  };
  std::string text = "where the time went:";
  std::int64_t previous = start_;
  for (const Step& step : steps_)
    text += line(step.end - std::exchange(previous, step.end), step.name);
  return text + line(previous - start_, "in all");
}

}  // namespace convene
