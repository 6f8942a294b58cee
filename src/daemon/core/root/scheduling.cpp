// When each run's next try starts, and on which hosts.
#include <csignal>

#include "common/base/error.h"
#include "daemon/core/root/runs.h"

namespace convene::core {
namespace {

// Past this much unread output an array starts no more jobs, so that a stalled reader costs no
// memory.
constexpr std::uint64_t kArrayBacklog = 4 * limits::kMiB;

}  // namespace

// It does nothing to a run that is queued already, or has no try to start.
void Runs::enqueue(Entry& entry, bool at_front) {
  const JobNumber number = entry.number();
  if (!entry.run.has_tries() || unconfirmed_.contains(number)) return;
  if (!entry.spec.queues) {
    placed_.insert(number);
  } else if (at_front) {
    queue_.push_front(number);
  } else {
    queue_.push_back(number);
  }
}

// Gives whether the queue has moved.
bool Runs::start_next_in_queue() {
  const std::optional<JobNumber> number = queue_.front();
  if (!number || !root_.members.starting().empty() || root_.attempts.is_full()) return false;
  Entry& entry = runs_.at(*number);
  if (entry.is_array() &&
      (entry.is_paused || root_.viewers.unread_bytes(*number) > kArrayBacklog)) {
    queue_.remove(*number);  // until SIGCONT, or until its output is taken
    return true;
  }
  const auto view = hardware_.view_for(entry.spec);
  if (!view) return false;
  std::optional<Allotment> allotment;
  try {
    allotment = root_.resources.place_now(entry.spec, *view);
  } catch (const Error& error) {
    const wire::Cause loss = root_.members.loss_of(root_.members.lost());
    stop(entry,
         loss.is_failure() && root_.context.tree->pool.empty() ? loss
                                                               : wire::own_failure(error.what()),
         SIGTERM);
    return true;
  }
  if (!allotment) return false;
  start(entry, std::move(*allotment));
  entry.run.has_tries() ? queue_.count_start(*number) : queue_.remove(*number);
  return true;
}

// A first attempt does not wait for its hosts: the order to launch reaches each as it comes up. A
// restart first has the daemons of its lost hosts started again.
bool Runs::start_placed(Entry& entry) {
  Members& members = root_.members;
  const HostSet hosts = entry.spec.placement.hosts();
  if (entry.run.is_restarting()) {
    if (hosts.intersects(members.leaving())) return false;
    if (hosts.intersects(members.lost()) && !std::exchange(entry.has_revived, true)) {
      root_.context.send(kRootHost, wire::Revive{members.revive(hosts)});
    }
    if (entry.has_revived && hosts.intersects(members.starting())) return false;
  }
  entry.has_revived = false;
  placed_.erase(entry.number());
  start(entry, root_.resources.allot(entry.spec, entry.spec.placement));
  return true;
}

void Runs::start(Entry& entry, Allotment allotment) {
  const Context& context = root_.context;
  const JobNumber run = entry.number();
  const bool is_first = !entry.is_array() && !entry.run.has_started();
  const JobNumber number = is_first ? run : root_.attempts.next_number();
  open_channel(entry);
  Run::Try& next = entry.run.begin(number, allotment.placement.size(), context.epoch + context.now);
  if (entry.timeout > 0) {
    if (next.deadline == kNever) next.deadline = context.now + entry.timeout;
    deadlines_.set({run, entry.is_array() ? number : 0}, next.deadline);
  }

  wire::JobSpec spec = entry.spec;
  spec.env = SharedVariables::copy_of(entry.environment);
  spec.number = number;
  spec.index = next.index;
  spec.attempt = next.attempt;
  spec.first_attempt = next.first;
  if (entry.is_array())
    spec.jobs_at_once = root_.resources.total_slots() / allotment.placement.size();
  for (wire::Program& program : spec.programs) {
    if (entry.is_array()) program.env.push_back(fmt::format("CONVENE_ARRAY_INDEX={}", next.index));
  }
  root_.attempts.start(std::move(spec), std::move(allotment), entry.may_move);
  if (entry.is_paused) root_.attempts.signal(number, SIGSTOP);
}

}  // namespace convene::core
