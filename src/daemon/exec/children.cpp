#include "daemon/exec/children.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "common/base/error.h"
#include "common/os/system.h"

namespace convene::exec {
namespace {

constexpr std::uint32_t kMostUsualThreads = 8;
constexpr std::size_t kMostThreads = 256;
constexpr Millis kStall = 200;

Exit exit_from(int status, const rusage& usage) {
  const auto millis = [](const timeval& time) { return time.tv_sec * 1000 + time.tv_usec / 1000; };
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0,
          millis(usage.ru_utime) + millis(usage.ru_stime), usage.ru_maxrss};
}

}  // namespace

struct Children::Shared {
  struct Queue {
    const void* job;
    std::deque<Task> tasks;
    std::size_t running = 0;
  };

  explicit Shared(std::size_t threads) : threads_for_a_job(threads), starters(threads) {}

  std::list<Queue>::iterator next_queue() {
    return std::ranges::find_if(queues, [&](const Queue& queue) {
      return !queue.tasks.empty() && queue.running < threads_for_a_job;
    });
  }

  void work(Starter& starter) {
    std::unique_lock lock(mutex);
    for (;;) {
      has_tasks.wait(lock, [&] { return stopping || next_queue() != queues.end(); });
      if (stopping) return;
      const auto queue = next_queue();
      Task task = std::move(queue->tasks.front());
      queue->tasks.pop_front();
      ++queue->running;
      ++taken;
      lock.unlock();
      const std::uint64_t first_serial = next_serial;
      io::Callback callback = std::exchange(task, nullptr)(starter);
      lock.lock();
      if (--queue->running == 0 && queue->tasks.empty()) queues.erase(queue);
      finished.push_back({std::move(callback), first_serial});
      if (finished.size() > 1) continue;
      lock.unlock();
      eventfd_write(wake.get(), 1);
      lock.lock();
    }
  }

  const std::size_t threads_for_a_job;
  Fd wake{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  std::list<Starter> starters;
  std::atomic<std::uint64_t> next_serial = 0;

  std::mutex mutex;
  std::condition_variable has_tasks;
  std::list<Queue> queues;
  std::uint64_t taken = 0;
  std::vector<Finished> finished;
  bool stopping = false;
};

Children::Children(io::Loop& loop)
    : usual_threads_(std::clamp(usable_cpu_count(), 2U, kMostUsualThreads)),
      shared_(std::make_shared<Shared>(usual_threads_)),
      woken_(loop, shared_->wake.get(), io::Watch::readable, [this] { run_callbacks(); }),
      next_batch_(loop,
                  [this] {
                    for (io::Watch* watch : std::exchange(resting_, {})) watch->enable(true);
                  }),
      stall_check_(loop, [this] { check_for_stall(); }) {}

Children::~Children() {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  const bool may_be_stuck = std::ranges::any_of(shared_->queues, &Shared::Queue::running);
  lock.unlock();
  shared_->has_tasks.notify_all();
  for (std::thread& thread : threads_) may_be_stuck ? thread.detach() : thread.join();
}

void Children::expect_descriptors(std::size_t count) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const Fd highest(
      fcntl(shared_->wake.get(), F_DUPFD_CLOEXEC, std::min<rlim_t>(count, limit.rlim_cur - 1)));
}

// Throws only if there is no thread at all.
void Children::add_thread() try {
  std::list<Starter>& starters = shared_->starters;
  if (starters.size() == threads_.size()) starters.emplace_back();
  Starter& starter = *std::next(starters.begin(), std::ssize(threads_));
  threads_.emplace_back([shared = shared_, &starter] { shared->work(starter); });
} catch (const std::system_error& error) {
  if (threads_.empty()) fail("cannot make a thread: {}", describe_errno(error.code().value()));
} catch (const Error&) {
  return;  // descriptors are short, and the threads that there are must do
}

void Children::submit(Task task, const void* job) {
  const std::size_t busy = tasks_in_flight_ - tasks_calling_back_;
  if (threads_.size() <= busy && threads_.size() < usual_threads_) add_thread();
  if (++tasks_in_flight_ > threads_.size() && !stall_check_.is_pending())
    stall_check_.start(kStall);
  {
    const std::lock_guard lock(shared_->mutex);
    std::list<Shared::Queue>& queues = shared_->queues;
    if (job == nullptr || queues.empty() || queues.back().job != job) queues.push_back({job});
    queues.back().tasks.push_back(std::move(task));
  }
  shared_->has_tasks.notify_one();
}

void Children::check_for_stall() {
  std::size_t waiting = 0;
  std::size_t running = 0;
  bool has_moved = false;
  {
    const std::lock_guard lock(shared_->mutex);
    has_moved = std::exchange(taken_at_last_check_, shared_->taken) != shared_->taken;
    for (const Shared::Queue& queue : shared_->queues) {
      waiting += std::min(queue.tasks.size(), usual_threads_ - queue.running);
      running += queue.running;
    }
  }
  if (!has_moved && running == threads_.size()) {
    for (; waiting > 0 && threads_.size() < kMostThreads; --waiting) add_thread();
  }
  if (tasks_in_flight_ > threads_.size()) stall_check_.start(kStall);
}

void Children::run_callbacks() {
  eventfd_t ignored = 0;
  eventfd_read(shared_->wake.get(), &ignored);
  std::vector<Finished> batch;
  {
    const std::lock_guard lock(shared_->mutex);
    batch.swap(shared_->finished);
  }
  tasks_calling_back_ = batch.size();
  for (const Finished& task : batch) {
    first_claimable_ = task.first_serial;
    task.callback();
  }
  tasks_in_flight_ -= std::exchange(tasks_calling_back_, 0);
  if (tasks_in_flight_ == 0) unclaimed_.clear();
  rest_if_busy(woken_);
}

void Children::rest_if_busy(io::Watch& watch) {
  constexpr Millis kBatchTime = 4;
  constexpr std::size_t kTasksPerBatch = 8;  // for each thread
  if (tasks_in_flight_ < kTasksPerBatch * usual_threads_) return;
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
      unclaimed_[pid] = {exit_from(status, usage), shared_->next_serial++};
    }
  }
}

}  // namespace convene::exec
