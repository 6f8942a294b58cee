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
  if (!entry.run.has_tries() || unconfirmed_.contains(number) || short_of_hosts_.contains(number))
    return;
  if (!entry.spec.queues) {
    placed_.insert(number);
  } else if (at_front) {
    queue_.push_front(number);
  } else {
    queue_.push_back(number);
  }
}

void Runs::dequeue(JobNumber number) {
  queue_.remove(number);
  placed_.erase(number);
  short_of_hosts_.erase(number);
}

// Only a pool outlasts a run that has no restart to make.
bool Runs::may_wait_for_hosts(const Entry& entry, const Hardware::View& view) const {
  return (!root_.context.tree->pool.empty() || entry.run.next_failure() != nullptr) &&
         !missing_hosts(entry).empty() && root_.resources.may_fit_later(entry.spec, view);
}

// Gives whether the queue has moved.
bool Runs::start_next_in_queue() {
  const std::optional<JobNumber> number = queue_.front();
  if (!number || !root_.members.awaited().empty() || root_.attempts.is_full()) return false;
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
    allotment = entry.run.next_failure() != nullptr ? place_restart(entry, *view)
                                                    : root_.resources.place_now(entry.spec, *view);
  } catch (const Error& error) {
    const wire::Cause loss =
        root_.context.tree->pool.empty() ? root_.members.first_loss() : wire::Cause();
    if (may_wait_for_hosts(entry, *view)) {
      await_hosts(entry);
    } else {
      stop(entry, loss.is_failure() ? loss : wire::own_failure(error.what()), SIGTERM);
    }
    return true;
  }
  stop_awaiting_hosts(entry);
  if (!allotment) return false;
  start(entry, std::move(*allotment));
  if (!entry.run.has_tries()) queue_.remove(*number);
  if (entry.run.has_tries()) queue_.count_start(*number);
  return true;
}

// A first attempt does not wait for its hosts: the order to launch reaches each as it comes up.
bool Runs::start_placed(Entry& entry) {
  std::optional<Roster::Lineup> lineup =
      entry.run.next_failure() != nullptr
          ? entry.roster->take_lineup()
          : Roster::Lineup{entry.spec.placement, entry.spec.program_sizes()};
  if (!lineup && !entry.roster->has_hope()) {
    give_up_restart(entry);
    return true;
  }
  if (!lineup) {
    await_hosts(entry);
    return false;
  }
  dequeue(entry.number());
  stop_awaiting_hosts(entry);
  Allotment allotment = root_.resources.allot(entry.spec, std::move(lineup->placement));
  allotment.counts = std::move(lineup->counts);
  start(entry, std::move(allotment));
  return true;
}

void Runs::start(Entry& entry, Allotment allotment) {
  const Context& context = root_.context;
  const JobNumber run = entry.number();
  const bool is_first = !entry.is_array() && !entry.run.has_started();
  const JobNumber number = is_first ? run : root_.attempts.next_number();
  open_channel(entry);
  Run::Try& next = entry.run.begin(number, allotment.placement.size(), context.epoch + context.now);
  if (next.failure) tell_of_restart(entry, next, allotment.placement);
  next.failure.reset();
  entry.most_hosts = std::max<std::uint32_t>(entry.most_hosts, allotment.usage.size());
  if (entry.timeout > 0) {
    if (next.deadline == kNever) next.deadline = context.now + entry.timeout;
    deadlines_.set({run, entry.is_array() ? number : 0}, next.deadline);
    last_looks_.set(number, next.deadline - std::min(Examiner::kLead, entry.timeout / 2));
  }

  wire::JobSpec spec = entry.spec;
  spec.env = SharedVariables::copy_of(entry.environment);
  spec.number = number;
  spec.index = next.index;
  spec.attempt = next.attempt;
  spec.first_attempt = next.first;
  if (entry.is_array()) {
    spec.jobs_at_once = root_.resources.total_slots() / allotment.placement.size();
    for (wire::Program& program : spec.programs)
      program.env.push_back(fmt::format("CONVENE_ARRAY_INDEX={}", next.index));
  }
  root_.examiner.watch(spec);
  root_.attempts.start(std::move(spec), std::move(allotment), entry.may_move);
  if (entry.is_paused) root_.attempts.signal(number, SIGSTOP);
}

}  // namespace convene::core
