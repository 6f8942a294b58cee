#include "client/cli/launch/progress.h"

#include <unistd.h>

#include "client/cli/jobs/job_view.h"
#include "client/display/screen.h"
#include "client/display/terminal.h"
#include "common/base/listing.h"
#include "common/os/system.h"

namespace convene {
namespace {

constexpr Millis kSlow = 1000;
constexpr Millis kRefresh = 250;

// Nothing while another job has the terminal.
std::string fit_to_terminal(const std::string& text) {
  if (text.empty() || is_in_background_of(STDERR_FILENO)) return "";
  return ("convene: " + text).substr(0, Screen::of_standard_error().columns - 1);
}

std::string describe_progress(const wire::TreeState& state) {
  std::vector<std::string> starting;
  for (const wire::HostSummary& host : state.hosts) {
    if (host.state == wire::HostState::starting) starting.push_back(host.name);
  }
  if (!starting.empty()) {
    return fmt::format("{} of {} hosts are up; waiting for {}",
                       state.hosts.size() - starting.size(), state.hosts.size(),
                       name_some(starting));
  }
  if (state.runs.empty()) return "";
  const wire::RunSummary& run = state.runs.front();
  if (run.job.state == wire::JobState::queued)
    return fmt::format("waiting for free slots; queued jobs ahead: {}", run.job.runs_ahead);
  return run.is_array() ? describe(run.array) : "starting the ranks";
}

}  // namespace

Progress::Progress() : next_(monotonic_millis() + kSlow) {}

void Progress::on_frame(const wire::Frame& frame, bool is_array) {
  if (frame.is<wire::DescribeTree>()) {
    line_ = describe_progress(frame.as<wire::TreeState>());
    asked_ = false;
  } else if (frame.is<wire::JobStarted>() && !is_array) {
    next_ = kForever;
  }
}

void Progress::advance(Follower& follower, Control& control) {
  if (follower.has_ended() || follower.is_stopped()) next_ = kForever;
  if (next_ == kForever) return follower.output().show_progress("");
  if (monotonic_millis() < next_) return;
  next_ = is_capable_terminal(STDERR_FILENO) ? monotonic_millis() + kRefresh : kForever;
  if (next_ == kForever) return;
  const std::string& id = follower.run().job.id;
  if (!std::exchange(asked_, true)) control.send(wire::DescribeTree{!id.empty(), id});
  follower.output().show_progress(fit_to_terminal(line_));
}

}  // namespace convene
