#include "daemon/exec/leftovers.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/listing.h"
#include "common/os/system.h"
#include "daemon/exec/job_mark.h"
#include "daemon/exec/mpi/family.h"

namespace convene::exec {
namespace {

constexpr Millis kLeastTimeToFinish = 200;  // after a success
constexpr Millis kTimeToCleanUp = 3000;     // torch_shm_manager begins after two idle seconds
constexpr Millis kTimeToExit = 1000;        // from SIGTERM to SIGKILL, after a success
constexpr Millis kTimeToVanish = 5000;      // after SIGKILL
constexpr Millis kWaitWorthSaying = 2000;
constexpr std::string_view kKnownHelper = "torch_shm_manag";

std::string describe_orphan(const Orphan& orphan) {
  return fmt::format("{} (pid {})", printable(orphan.name), orphan.pid);
}

std::string list_some(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 8;
  return name_some(
      RankSet::span(0, static_cast<std::uint32_t>(names.size())),
      [&](std::uint32_t index) { return names[index]; }, kShown);
}

}  // namespace

Leftovers::Leftovers(io::Loop& loop, JobNumber job, std::string host, Millis grace, Hooks hooks)
    : job_(job),
      host_(std::move(host)),
      grace_(grace),
      hooks_(std::move(hooks)),
      next_look_(loop, [this] { look(); }) {}

void Leftovers::on_rank_exit(pid_t group, int signal) {
  rank_groups_[group] = signal;
}

void Leftovers::on_ending(Millis kill_at) {
  is_ending_ = true;
  kill_at_ = kill_at;
}

void Leftovers::begin() {
  began_at_ = monotonic_millis();
  if (!is_ending_) kill_at_ = *began_at_ + time_to_finish(Tie::session) + time_to_die(Tie::session);
  next_look_.soon();
}

// The group counts only without a mark: the pid of a rank that has exited may be another job's now.
bool Leftovers::is_ours(const Orphan& orphan) const {
  const JobNumber marked = job_marked_on(orphan.pid);
  return marked != 0 ? marked == job_ : rank_groups_.contains(orphan.group);
}

Leftovers::Tie Leftovers::tie_of(const Orphan& orphan) const {
  if (orphan.name == kKnownHelper) return Tie::helper;
  if (getsid(orphan.pid) == getsid(0) && is_ours(orphan)) return Tie::session;
  const std::set<std::string> outputs = hooks_.output_files();
  if (outputs.empty()) return Tie::detached;
  for (const std::string& process : family_of(orphan.pid)) {
    for (const std::string& path : open_files(process)) {
      if (outputs.contains(path)) return Tie::output;
    }
  }
  return Tie::detached;
}

// From the last rank's exit to SIGTERM.
Millis Leftovers::time_to_finish(Tie tie) const {
  if (is_ending_) return tie == Tie::output || tie == Tie::helper ? kTimeToCleanUp : 0;
  if (tie == Tie::detached) return kLeastTimeToFinish;
  return std::max(grace_, tie == Tie::helper ? kTimeToCleanUp : kLeastTimeToFinish);
}

// From SIGTERM to SIGKILL, unless the job's own time runs out first.
Millis Leftovers::time_to_die(Tie tie) const {
  if (!is_ending_) return std::min(grace_, kTimeToExit);
  return tie == Tie::detached ? kTimeToCleanUp : grace_;
}

void Leftovers::look() {
  const Millis now = monotonic_millis();
  const Millis age = now - began_at_.value_or(now);
  bool any = false;
  std::vector<std::string> awaited;
  for (const Orphan& orphan : find_orphans()) {
    // The host's last job takes whatever is left, such as what a remote shell has started.
    const bool is_own = is_ours(orphan);
    if (!is_own && !hooks_.is_only_job()) continue;
    if (orphan.has_exited) {  // its children may have come too late for this look
      any = true;
    } else if (const Tie tie = tie_of(orphan); advance(orphan, tie, now)) {
      any = true;
      if ((tie == Tie::session || tie == Tie::output) && !ended_.contains(orphan.pid)) {
        awaited.push_back(describe_orphan(orphan));
      }
    }
  }
  if (!any || (now > kill_at_ + kTimeToVanish && age > kTimeToVanish)) return finish();
  if (!awaited.empty() && age >= kWaitWorthSaying && !std::exchange(has_told_of_wait_, true)) {
    hooks_.notify_user(fmt::format("waiting up to {:g} s for what the ranks left running on {}: {}",
                                   static_cast<double>(grace_) / 1000, host_, list_some(awaited)));
  }
  next_look_.start(std::clamp<Millis>(age / 10, 5, 100));
}

// Sends the signal that is due. False if the process is not worth waiting for any more.
bool Leftovers::advance(const Orphan& orphan, Tie tie, Millis now) {
  if (const auto killed = killed_.find(orphan.pid); killed != killed_.end()) {
    return now < killed->second + kTimeToVanish;
  }
  const bool has_time = now < began_at_.value_or(now) + time_to_finish(tie);
  // Even a job that is killed must not leave gigabytes in /dev/shm for want of three seconds.
  if (has_time && (now < kill_at_ || tie == Tie::helper)) return true;

  // A script's shell has whatever it starts with `&` ignore Ctrl-C.
  if (const int had = signal_had_by(orphan);
      had != 0 && had != SIGTERM && !ended_.contains(orphan.pid) &&
      ignores_signal(orphan.pid, had) && kill(orphan.pid, SIGTERM) == 0) {
    ended_.emplace(orphan.pid, describe_orphan(orphan));
  }
  const auto [warned, is_new] = warned_groups_.emplace(orphan.group, now + time_to_die(tie));
  if (now >= std::min(warned->second, kill_at_)) {
    send(orphan, tie, SIGKILL);
    killed_[orphan.pid] = now;
  } else if (is_new || warned->second == now + time_to_die(tie)) {
    send(orphan, tie, is_new ? SIGTERM : 0);  // the others in its group are only to be named
  }
  return true;
}

int Leftovers::signal_had_by(const Orphan& orphan) const {
  const auto group = rank_groups_.find(orphan.group);
  return group != rank_groups_.end() ? group->second : 0;
}

void Leftovers::send(const Orphan& orphan, Tie tie, int signal) {
  const int had = signal_had_by(orphan);
  if (signal != SIGKILL && had != 0) return;  // it has had the ranks' signal
  const bool is_ours_to_name = had != SIGKILL && (tie != Tie::detached || is_ours(orphan));
  if (signal != 0 && kill(signal == SIGKILL ? orphan.pid : -orphan.group, signal) != 0) return;
  if (signal == SIGTERM) killpg(orphan.group, SIGCONT);  // a stopped one could not handle it
  if (!is_ours_to_name) return;
  ended_.emplace(orphan.pid, describe_orphan(orphan));
  if (tie != Tie::detached && (!is_ending_ || signal == SIGKILL)) has_cut_work_short_ = true;
}

void Leftovers::finish() {
  std::vector<std::string> names;
  names.reserve(ended_.size());
  for (const auto& [pid, name] : ended_) names.push_back(name);
  if (!names.empty()) {
    hooks_.notify_user(fmt::format(
        "ended what the ranks left running on {}: {}{}", host_, list_some(names),
        has_cut_work_short_ ? "\n--grace sets how long such a process has to finish" : ""));
  }
  hooks_.on_gone();
}

}  // namespace convene::exec
