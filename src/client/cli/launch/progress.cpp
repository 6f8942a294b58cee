#include "client/cli/launch/progress.h"

#include <unistd.h>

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

}  // namespace

Progress::Progress(const RunOptions& options)
    : is_array_(!options.array.empty()),
      next_(options.detach ? kForever : monotonic_millis() + kSlow) {}

void Progress::on_frame(const wire::Frame& frame) {
  if (frame.is<wire::DescribeTree>()) {
    state_ = frame.as<wire::TreeState>();
    asked_ = false;
  } else if (frame.is<wire::JobStarted>() && !is_array_) {
    next_ = kForever;
  }
}

void Progress::advance(const Batch& batch, Tree& tree, JobOutput& output) {
  if (batch.is_done() || batch.is_stopped()) next_ = kForever;
  if (next_ == kForever) return output.show_progress("");
  if (monotonic_millis() < next_) return;
  next_ = is_capable_terminal(STDERR_FILENO) ? monotonic_millis() + kRefresh : kForever;
  if (next_ == kForever) return;
  if (is_array_ && tree.is_up)
    return output.show_progress(fit_to_terminal(batch.standing().array.describe()));
  if (!std::exchange(asked_, true)) tree.control->send(wire::DescribeTree{});
  if (state_) output.show_progress(fit_to_terminal(describe_launch(batch)));
}

std::string Progress::describe_launch(const Batch& batch) const {
  std::vector<std::string> starting;
  for (const wire::HostSummary& host : state_->hosts) {
    if (host.state == wire::HostState::starting) starting.push_back(host.name);
  }
  if (!starting.empty()) {
    return fmt::format("{} of {} hosts are up; waiting for {}",
                       state_->hosts.size() - starting.size(), state_->hosts.size(),
                       name_some(starting));
  }
  std::size_t ahead = 0;
  for (const wire::JobSummary& job : state_->jobs) {
    const bool is_queued = job.state == wire::JobState::queued;
    if (job.id == batch.first_id() && is_queued) {
      return fmt::format("waiting for free slots; queued jobs ahead: {}", ahead);
    }
    ahead += is_queued ? 1 : 0;
  }
  return "starting the ranks";
}

}  // namespace convene
