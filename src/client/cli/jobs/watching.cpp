#include "client/cli/jobs/watching.h"

#include <algorithm>

#include "client/cli/jobs/lookup.h"
#include "client/display/console.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr Millis kPause = 100;

// Nothing if the root no longer has it.
std::optional<wire::RunEnded> watch(const Subject& subject, const OnEvent& on_event) {
  Control& control = *subject.tree->control;
  const wire::Watch request{subject.run.job.number, on_event && !subject.run.detached};
  const wire::TreeState state = control.call<wire::TreeState>(request, kForever).value();
  if (state.runs.empty()) return std::nullopt;
  if (state.runs.front().has_ended()) return wire::RunEnded{state.runs.front()};
  for (;;) {
    const std::optional<wire::Frame> frame =
        control.receive(on_event ? monotonic_millis() + kPause : kForever);
    if (frame && frame->is<wire::RunEnded>()) return frame->as<wire::RunEnded>();
    if (on_event) on_event(frame);
  }
}

}  // namespace

wire::RunEnded await_end(const Subject& subject, const OnEvent& on_event) {
  if (subject.run.has_ended()) return {subject.run};
  try {
    if (auto ended = watch(subject, on_event)) return std::move(*ended);
  } catch (const DaemonLost&) {
    // It may have been stored all the same. Or only the way to it has broken, and it goes on.
    const std::optional<Subject> again = identify(subject.run.job.id);
    if (!again) throw;
    if (!on_event || subject.run.detached) return await_end(*again, on_event);
    say("the way to the job has closed, so the rest of its output goes only to its launcher");
    return await_end(*again, nullptr);
  }
  return await_end(require_subject(subject.run.job.id), on_event);
}

}  // namespace convene
