// What lies between a failed attempt and the next: finding hosts for it, waiting for lost ones, and
// telling the user.
#include <csignal>
#include <set>
#include <utility>

#include "common/base/error.h"
#include "common/base/seconds.h"
#include "common/base/text.h"
#include "daemon/core/root/runs.h"

namespace convene::core {
namespace {

// A host whose daemon alone has died is back sooner, and is not worth a message.
constexpr Millis kHostWaitNotice = 2000;

const char* was(const HostSet& hosts) {
  return hosts.size() == 1 ? "was" : "were";
}

// "node2 was lost; node3 takes over; "
std::string describe_changes(const Members& members, const Run::Failure& failure,
                             const HostSet& hosts, bool has_roster) {
  const HostSet before = failure.placement.hosts();
  const HostSet gone = before.minus(hosts);
  const HostSet lost = gone.intersection(failure.lost);
  const HostSet back = hosts.intersection(failure.lost);
  const HostSet fresh = hosts.minus(before);
  const auto names = [&](const HostSet& some) { return members.names_of(some); };
  std::string text;
  if (!lost.empty()) text += fmt::format("{} {} lost; ", names(lost), was(lost));
  if (!back.empty()) text += fmt::format("{} {} lost, and came back; ", names(back), was(back));
  if (has_roster && gone != lost)
    text += fmt::format("{} {} set aside; ", names(gone.minus(lost)), was(gone.minus(lost)));
  if (fresh.empty() || (!has_roster && lost.empty())) return text;
  const bool is_one = fresh.size() == 1;
  return text + fmt::format("{} {}; ", names(fresh),
                            gone.empty() ? (is_one ? "joins" : "join")
                                         : (is_one ? "takes over" : "take over"));
}

}  // namespace

// Gives false if a restart could never have its hosts.
bool Runs::prepare_restart(Entry& entry, Attempts::Ended& ended) {
  ended.lost.add(ended.job.placement.hosts().intersection(root_.members.absent()));
  ended.lost = ended.lost.minus(root_.members.untried());
  if (!entry.roster) return true;
  entry.roster->on_failure(ended.lost, ended.job.cause.host);
  return entry.roster->has_hope();
}

// As on a pool, where the job's next attempt goes to whatever is free.
std::optional<Allotment> Runs::place_restart(const Entry& entry, const Hardware::View& view) const {
  const Run::Failure& failure = *entry.run.next_failure();
  const Resources& resources = root_.resources;
  wire::JobSpec spec = entry.spec;
  const std::uint32_t ranks = ranks_asked(spec.programs);
  const std::uint32_t last_count = spec.programs.back().count;
  const bool may_shrink = spec.min_hosts > 0 && spec.placement.empty();
  // Each host that the job does without takes its share of the last program's ranks.
  for (std::uint32_t hosts = entry.most_hosts;
       may_shrink && hosts > spec.min_hosts && !resources.fits(spec, view);) {
    const std::uint32_t dropped = ranks - std::uint64_t{ranks} * --hosts / entry.most_hosts;
    if (last_count > 0 && dropped >= last_count) break;
    if (last_count > 0) spec.programs.back().count = last_count - dropped;
    spec.wanted.host_count = hosts;
  }
  // One that takes every slot would fit on any number of hosts.
  if (may_shrink && last_count == 0 &&
      resources.place_if_idle(spec, view).usage.size() <
          std::min(spec.min_hosts, entry.most_hosts)) {
    fail("fewer than {} are left", counted(spec.min_hosts, "host"));
  }
  std::optional<Allotment> allotment = resources.place_now(spec, view);
  if (allotment && spec.placement.empty())
    allotment->placement = keep_rank_numbers(failure.placement, allotment->placement);
  return allotment;
}

// A restart waits for a bounded time. A job's first attempt waits as it would for slots.
void Runs::await_hosts(Entry& entry) {
  const JobNumber number = entry.number();
  dequeue(number);
  short_of_hosts_.insert(number);
  const Millis now = root_.context.now;
  if (!std::exchange(entry.awaits_hosts, true)) {
    host_waits_.set({number, HostWait::notice},
                    now + (entry.run.next_failure() != nullptr ? kHostWaitNotice : 0));
    if (entry.run.next_failure() != nullptr)
      host_waits_.set({number, HostWait::give_up}, deadline_after(now, entry.spec.host_wait));
  }
  if (entry.run.next_failure() != nullptr) root_.members.retry_soon(missing_hosts(entry), now);
}

void Runs::stop_awaiting_hosts(Entry& entry) {
  if (!std::exchange(entry.awaits_hosts, false)) return;
  for (const HostWait step : {HostWait::notice, HostWait::give_up})
    host_waits_.cancel({entry.number(), step});
}

HostSet Runs::missing_hosts(const Entry& entry) const {
  const HostSet absent = root_.members.absent();
  if (!entry.roster) return absent.minus(entry.spec.wanted.excluded);
  HostSet wanted = entry.roster->bench();
  wanted.add(root_.members.untried());
  return absent.intersection(wanted);
}

void Runs::on_hosts_changed() {
  const std::set<JobNumber> waiting = std::exchange(short_of_hosts_, {});
  for (auto number = waiting.rbegin(); number != waiting.rend(); ++number)
    enqueue(runs_.at(*number), true);
  if (!root_.context.tree->pool.empty()) return;  // it has many runs, and no spares
  for (auto& [number, entry] : runs_) warm_spares(entry);
}

void Runs::warm_spares(Entry& entry) {
  if (entry.spec.preimport.empty() || !entry.roster) return;
  for (const HostIndex spare : entry.warm_hosts.cold_among(entry.roster->bench(), root_.members)) {
    wire::JobSpec spec = entry.spec;
    spec.env = SharedVariables::copy_of(entry.environment);
    entry.warm_hosts.warm_up(root_.context, spare, std::move(spec));
  }
}

void Runs::tell_if_spare(HostIndex host, const wire::Cause& loss) {
  for (const auto& [number, entry] : runs_) {
    if (!entry.roster || !entry.roster->bench().contains(host) || entry.awaits_hosts) continue;
    root_.viewers.tell_all(number, wire::Notice{number, "a spare is gone: " + loss.text(), number});
  }
}

void Runs::on_hosts_lost(const HostSet& hosts, const wire::Cause& cause, bool is_news) {
  if (is_news) tell_if_spare(hosts.front(), cause);
  for (auto& [number, entry] : runs_) entry.warm_hosts.on_lost(hosts);
  bool is_wanted_back = !root_.context.tree->pool.empty();
  for (const auto& [number, entry] : runs_) is_wanted_back |= entry.spec.max_restarts > 0;
  if (is_wanted_back) root_.members.retry_later(hosts, root_.context.now);
  if (is_wanted_back) root_.members.retry_soon(root_.members.untried(), root_.context.now);
  on_hosts_changed();
}

// The hosts that were on their way when the attempt ended have failed to start as well.
void Runs::give_up_restart(Entry& entry) {
  const HostSet missing = missing_hosts(entry);
  const wire::HostSummary& last = root_.members.hosts()[missing.back()];
  stop(entry,
       {wire::CauseKind::host_lost, wire::kOwnFailureStatus,
        fmt::format("the job cannot start again without {}\n{}", root_.members.names_of(missing),
                    last.problem),
        0, kNoRank, last.name},
       SIGTERM);
}

void Runs::on_host_wait(Entry& entry, HostWait step) {
  const JobNumber number = entry.number();
  const HostSet missing = missing_hosts(entry);
  const std::string names = missing.empty() ? "its hosts" : root_.members.names_of(missing);
  const std::string limit = seconds_of(entry.spec.host_wait);
  if (step == HostWait::give_up) {
    return stop(
        entry,
        {wire::CauseKind::host_lost, wire::kOwnFailureStatus,
         fmt::format(
             "the job cannot start again: {} did not come back within {}\n"
             "--host-wait allows more time; with --spares or --min-hosts a job can do without",
             names, limit),
         0, kNoRank, missing.empty() ? "" : root_.context.name_of(missing.front())},
        SIGTERM);
  }
  const std::string bound = entry.run.next_failure() != nullptr ? " up to " + limit : "";
  root_.viewers.tell_all(
      number,
      wire::Notice{number, fmt::format("waiting{} for {} to come back", bound, names), number});
}

void Runs::tell_of_restart(const Entry& entry, const Run::Try& next, const Placement& placement) {
  const Run::Failure& failure = *next.failure;
  const HostSet hosts = placement.hosts();
  const std::string instead = placement.size() != failure.placement.size()
                                  ? fmt::format(", not {}", failure.placement.size())
                                  : "";
  const std::string message = fmt::format(
      "starting the job again (restart {} of {}) after {:.1f} s: {}{} on {}{}", next.attempt,
      entry.spec.max_restarts, static_cast<double>(root_.context.now - failure.at) / 1000,
      describe_changes(root_.members, failure, hosts, entry.roster != nullptr),
      counted(placement.size(), "rank"), counted(hosts.size(), "host"), instead);
  root_.viewers.tell_all(entry.number(),
                         wire::Notice{entry.number(), message, entry.number(), next.index});
}

}  // namespace convene::core
