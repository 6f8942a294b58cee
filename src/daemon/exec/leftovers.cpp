#include "daemon/exec/leftovers.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/listing.h"
#include "common/base/seconds.h"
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
constexpr Millis kLongestPause = 100;  // between two looks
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

void ask_to_end(pid_t target) {
  kill(target, SIGTERM);
  kill(target, SIGCONT);  // a stopped process could not handle it
}

}  // namespace

Leftovers::Leftovers(io::Loop& loop, JobNumber job, std::string host, Millis grace, Hooks hooks)
    : job_(job),
      host_(std::move(host)),
      grace_(grace),
      hooks_(std::move(hooks)),
      next_look_(loop, [this] { look(); }) {}

void Leftovers::note_input(const Fd& pipe) {
  if (struct stat facts{}; fstat(pipe.get(), &facts) == 0) ranks_inputs_.insert(facts.st_ino);
}

void Leftovers::on_rank_exit(pid_t group, int signal) {
  rank_groups_[group] = signal;
}

void Leftovers::on_ending(Millis kill_at) {
  is_ending_ = true;
  kill_at_ = kill_at;
}

void Leftovers::begin() {
  began_at_ = looked_at_ = monotonic_millis();
  if (!is_ending_) kill_at_ = began_at_ + time_to_finish(Tie::session) + time_to_die(Tie::session);
  next_look_.soon();
}

std::vector<Leftovers::Leftover> Leftovers::find_leftovers() const {
  std::vector<Leftover> found;
  std::map<pid_t, Tie> filtering_groups;
  for (const Orphan& orphan : find_orphans()) {
    // The host's last job takes whatever is left, such as what a remote shell has started.
    if (!is_ours(orphan) && !hooks_.is_only_job()) continue;
    found.push_back({orphan, tie_of(orphan)});
    if (found.back().tie != Tie::session || !is_filter(orphan)) continue;
    Tie& tie = filtering_groups.emplace(orphan.group, Tie::filter).first->second;
    if (input_pipe_has_ended(orphan.pid)) tie = Tie::finishing;
  }
  for (Leftover& process : found) {  // since SIGTERM goes to a whole group
    if (process.tie == Tie::session && filtering_groups.contains(process.group)) {
      process.tie = filtering_groups[process.group];
    }
  }
  return found;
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

// One that has had the ranks' signal is on its way out already.
bool Leftovers::is_filter(const Orphan& orphan) const {
  if (signal_had_by(orphan) != 0) return false;
  const std::optional<ino_t> pipe = input_pipe_of(orphan.pid);
  return pipe && !ranks_inputs_.contains(*pipe);
}

// From the last rank's exit to SIGTERM.
Millis Leftovers::time_to_finish(Tie tie) const {
  if (is_ending_ && tie == Tie::finishing) return grace_;
  if (is_ending_) return tie == Tie::session || tie == Tie::detached ? 0 : kTimeToCleanUp;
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
  const Millis passed = now - std::exchange(looked_at_, now);
  if (hooks_.waits_for_reader()) {  // the clock stands still, but not an ending job's grace period
    began_at_ += passed;
    if (!is_ending_) kill_at_ += passed;
  }
  const Millis age = now - began_at_;
  bool any = false;
  std::vector<std::string> awaited;
  for (const Leftover& process : find_leftovers()) {
    // The children of one that has exited may have come too late for this look.
    if (!process.has_exited && !advance(process, now)) continue;
    any = true;
    const bool is_at_work = process.tie != Tie::helper && process.tie != Tie::detached;
    if (is_at_work && !process.has_exited && !ended_.contains(process.pid)) {
      awaited.push_back(describe_orphan(process));
    }
  }
  if (!any || (now > kill_at_ + kTimeToVanish && age > kTimeToVanish)) return finish();
  if (!awaited.empty() && age >= kWaitWorthSaying && !std::exchange(has_told_of_wait_, true)) {
    hooks_.notify_user(fmt::format("waiting up to {} for what the ranks left running on {}: {}",
                                   seconds_of(grace_), host_, list_some(awaited)));
  }
  pause_ = std::min(pause_ + 1 + pause_ / 10, kLongestPause);
  next_look_.start(pause_);
}

// Sends the signal that is due. False if the process is not worth waiting for any more.
bool Leftovers::advance(const Leftover& process, Millis now) {
  if (const auto killed = killed_.find(process.pid); killed != killed_.end()) {
    return now < killed->second + kTimeToVanish;
  }
  const bool has_time = now < began_at_ + time_to_finish(process.tie);
  // Even a job that is killed must not leave gigabytes in /dev/shm for want of three seconds.
  if (has_time && (now < kill_at_ || process.tie == Tie::helper)) return true;

  const int had = signal_had_by(process);
  const auto [warned, is_first_of_group] = warned_groups_.emplace(process.group, now);
  if (now >= std::min(warned->second + time_to_die(process.tie), kill_at_)) {
    if (kill(process.pid, SIGKILL) == 0 && had != SIGKILL) note_ended(process, SIGKILL);
    killed_[process.pid] = now;
  } else if (had == 0 && warned->second == now) {
    note_ended(process, SIGTERM);
    if (is_first_of_group) ask_to_end(-process.group);
  } else if (had != 0 && had != SIGTERM && !ended_.contains(process.pid) &&
             ignores_signal(process.pid, had)) {
    // A script's shell has whatever it starts with `&` ignore Ctrl-C.
    note_ended(process, SIGTERM);
    ask_to_end(process.pid);
  }
  return true;
}

int Leftovers::signal_had_by(const Orphan& orphan) const {
  const auto group = rank_groups_.find(orphan.group);
  return group != rank_groups_.end() ? group->second : 0;
}

void Leftovers::note_ended(const Leftover& process, int signal) {
  if (process.tie == Tie::detached && !is_ours(process)) return;
  // Python's resource tracker ignores SIGTERM, and ends by itself when it has cleaned up.
  if (signal == SIGTERM && ignores_signal(process.pid, SIGTERM)) return;
  ended_.emplace(process.pid, describe_orphan(process));
  const bool needed_more_grace = !is_ending_ || signal == SIGKILL;
  if (process.tie != Tie::detached && needed_more_grace) has_cut_work_short_ = true;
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
