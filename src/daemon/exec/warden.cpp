#include "daemon/exec/warden.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>
#include <ctime>

#include "common/base/error.h"
#include "common/os/tracing.h"
#include "common/wire/job.h"
#include "daemon/exec/orphans.h"
#include "daemon/exec/run_directory.h"
#include "daemon/travel/own_copy.h"

namespace convene::exec {

struct Warden::Notes {
  std::atomic<Millis> dead_after = 15000;
  char run_directory[PATH_MAX] = {};
  std::atomic<pid_t> spared_groups[256] = {};  // 0 is a free place
};

namespace {

Warden::Notes* own_notes = nullptr;

void replace_spared_group(pid_t before, pid_t after) {
  if (own_notes == nullptr) return;
  for (std::atomic<pid_t>& place : own_notes->spared_groups) {
    pid_t expected = before;
    if (place.compare_exchange_strong(expected, after)) return;
  }
}

void nap(Millis duration) {
  const timespec interval{0, duration * 1000000};
  nanosleep(&interval, nullptr);
}

// Until a child changes or `limit` has passed. Gives whether it has passed.
bool await_news(pid_t daemon, std::optional<Millis> limit) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, tracing_request_signal());
  const timespec interval{0, limit.value_or(0) * 1000000};
  siginfo_t news{};
  if (sigtimedwait(&signals, &news, limit ? &interval : nullptr) < 0) return errno == EAGAIN;
  if (news.si_signo != SIGCHLD && news.si_code == SI_QUEUE)
    give_leave_to_trace(news.si_value.sival_int, daemon);
  return false;
}

// Time is counted in naps, so that it stands still while the warden is stopped too.
int await_daemon(pid_t daemon, const Warden::Notes& notes) {
  constexpr Millis kNap = 100;
  std::optional<Millis> frozen_for;
  for (;;) {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, WUNTRACED | WCONTINUED | WNOHANG | __WALL);
    if (pid == 0) {
      if (await_news(daemon, frozen_for ? std::optional(kNap) : std::nullopt) &&
          (*frozen_for += kNap) > notes.dead_after + 3 * kNap)
        kill(daemon, SIGKILL);
    } else if (pid > 0 && pid != daemon && WIFSTOPPED(status)) {
      ptrace(PTRACE_DETACH, pid, nullptr, nullptr);  // a thread that was too slow to stop
    } else if (pid == daemon && (WIFSTOPPED(status) || WIFCONTINUED(status))) {
      frozen_for = WIFSTOPPED(status) ? std::optional<Millis>(0) : std::nullopt;
    } else if (pid == daemon || pid < 0) {
      return pid > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : wire::kOwnFailureStatus;
    }
  }
}

// Each generation becomes the warden's as the one before it dies.
void kill_orphans(const Warden::Notes& notes) {
  constexpr int kMostRounds = 2000;
  for (int round = 0; round < kMostRounds; ++round) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    const std::vector<Orphan> orphans = find_orphans();
    if (orphans.empty()) return;
    for (const Orphan& orphan : orphans) {
      const bool is_spared = std::ranges::any_of(
          notes.spared_groups, [&](const auto& group) { return group == orphan.group; });
      if (round >= kMostRounds / 2 || !is_spared) kill(orphan.pid, SIGKILL);
    }
    nap(5);
  }
}

}  // namespace

Warden Warden::fork_daemon() {
  void* page =
      mmap(nullptr, sizeof(Notes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) fail_errno("cannot map memory");
  auto* notes = new (page) Notes;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t warden = getpid();
  const pid_t daemon = fork();
  if (daemon < 0) fail_errno("cannot make a process");
  if (daemon == 0) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    if (getppid() != warden) _exit(wire::kOwnFailureStatus);
    own_notes = notes;
    return Warden(notes);
  }
  prctl(PR_SET_NAME, kWardenName);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
  const int status = await_daemon(daemon, *notes);
  kill_orphans(*notes);
  if (notes->run_directory[0] != '\0') remove_run_directory(notes->run_directory);
  travel::remove_own_copy();
  _exit(status);
}

void Warden::allow_freezes_of(Millis duration) {
  notes_->dead_after = duration;
}

void Warden::spare_group(pid_t group) {
  replace_spared_group(0, group);
}

void Warden::forget_group(pid_t group) {
  replace_spared_group(group, 0);
}

void Warden::guard(const std::string& run_directory, Millis dead_after) {
  notes_->dead_after = dead_after;
  if (run_directory.size() < sizeof notes_->run_directory) {
    run_directory.copy(notes_->run_directory, run_directory.size());
  }
}

}  // namespace convene::exec
