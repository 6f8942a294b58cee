#include "daemon/exec/children.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/os/system.h"

namespace convene::exec {
namespace {

constexpr std::uint32_t kMostThreads = 8;

Exit exit_from(int status, const rusage& usage) {
  const auto millis = [](const timeval& time) { return time.tv_sec * 1000 + time.tv_usec / 1000; };
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0,
          millis(usage.ru_utime) + millis(usage.ru_stime), usage.ru_maxrss};
}

}  // namespace

Children::Children(io::Loop& loop)
    : wake_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      woken_(loop, wake_.get(), io::Watch::readable, [this] { run_callbacks(); }),
      next_batch_(loop,
                  [this] {
                    for (io::Watch* watch : std::exchange(resting_, {})) watch->enable(true);
                  }),
      starters_(std::clamp(usable_cpu_count(), 2U, kMostThreads)) {}

Children::~Children() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  has_tasks_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Children::expect_descriptors(std::size_t count) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const Fd highest(
      fcntl(wake_.get(), F_DUPFD_CLOEXEC, std::min<rlim_t>(count, limit.rlim_cur - 1)));
}

void Children::submit(Task task) {
  if (threads_.size() <= tasks_in_flight_ && threads_.size() < starters_.size()) {
    Starter& starter = *std::next(starters_.begin(), std::ssize(threads_));
    try {
      threads_.emplace_back([this, &starter] { work(starter); });
    } catch (const std::system_error& error) {
      if (threads_.empty()) fail("cannot make a thread: {}", describe_errno(error.code().value()));
    }
  }
  ++tasks_in_flight_;
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  has_tasks_.notify_one();
}

void Children::work(Starter& starter) {
  std::unique_lock lock(mutex_);
  for (;;) {
    has_tasks_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
    if (stopping_) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    const std::uint64_t first_serial = next_serial_;
    io::Callback callback = std::exchange(task, nullptr)(starter);
    lock.lock();
    finished_.push_back({std::move(callback), first_serial});
    if (finished_.size() > 1) continue;
    lock.unlock();
    eventfd_write(wake_.get(), 1);
    lock.lock();
  }
}

void Children::run_callbacks() {
  eventfd_t ignored = 0;
  eventfd_read(wake_.get(), &ignored);
  std::vector<Finished> batch;
  {
    const std::lock_guard lock(mutex_);
    batch.swap(finished_);
  }
  for (const Finished& task : batch) {
    first_claimable_ = task.first_serial;
    task.callback();
  }
  tasks_in_flight_ -= batch.size();
  if (tasks_in_flight_ == 0) unclaimed_.clear();
  rest_if_busy(woken_);
}

void Children::rest_if_busy(io::Watch& watch) {
  constexpr Millis kBatchTime = 4;
  constexpr std::size_t kTasksPerBatch = 8;  // for each thread
  if (tasks_in_flight_ < kTasksPerBatch * starters_.size()) return;
  watch.enable(false);
  resting_.push_back(&watch);
  if (!next_batch_.is_pending()) next_batch_.start(kBatchTime);
}

void Children::watch(pid_t pid, OnExit on_exit) {
  const auto early = unclaimed_.extract(pid);
  if (early && early.mapped().serial >= first_claimable_) return on_exit(early.mapped().exit);
  watched_.emplace(pid, std::move(on_exit));
}

void Children::reap() {
  int status = 0;
  rusage usage{};
  for (pid_t pid = 0; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
    if (const auto entry = watched_.extract(pid)) {
      entry.mapped()(exit_from(status, usage));
    } else if (tasks_in_flight_ > 0) {
      unclaimed_[pid] = {exit_from(status, usage), next_serial_++};
    }
  }
}

}  // namespace convene::exec
