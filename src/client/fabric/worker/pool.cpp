#include "client/fabric/worker/pool.h"

#include <poll.h>

#include "client/fabric/base/cuda.h"

namespace convene::fabric {
namespace {

// A caller that drives may have its operation finished by another, which wakes no one.
constexpr Nanos kCallerNap = 2 * kMillisecond;
// Not every transport wakes a worker when there is room to send again.
constexpr Nanos kThreadNap = kSecond;

// For when UCX will not arm because it waits for a peer, which may need this CPU.
constexpr Nanos kBusyPause = 20'000;

// Sleeps for at least `least`, unless a descriptor wakes. Returns false if a turn is due at once.
bool sleep_on(std::span<const std::unique_ptr<Worker>> workers, Nanos until, Nanos least) {
  std::vector<pollfd> descriptors;
  for (const auto& worker : workers) {
    until = std::min(until, worker->prepare_to_sleep());
    descriptors.push_back({.fd = worker->ucx().descriptor(), .events = POLLIN});
  }
  const Nanos left = std::max(until - now(), least);
  const timespec timeout{left / kSecond, left % kSecond};
  if (left > 0) ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
  return until != 0;
}

}  // namespace

WorkerPool::WorkerPool(Core& core) : settings_(core.settings) {
  while (workers_.size() < settings_.workers) workers_.push_back(std::make_unique<Worker>(core));
}

WorkerPool::~WorkerPool() {
  stopping_ = true;
  for (const auto& worker : workers_) worker->post([] {});
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::start_threads() {
  for (uint32_t index = 0; index < workers_.size() && !settings_.manual; ++index) {
    threads_.push_back(start_thread("convene-worker", [this, index] {
      use_cuda_context(settings_.cuda_context);
      if (settings_.on_worker) settings_.on_worker(index, settings_.arg);
      drive(
          {&workers_[index], 1}, [this] { return stopping_.load(); }, kNever, kThreadNap);
    }));
  }
}

bool WorkerPool::drive(Workers workers, const std::function<bool()>& finished, Nanos deadline,
                       Nanos nap) {
  Nanos idle_since = 0;
  bool refused = false;  // the last attempt to sleep
  while (true) {
    unsigned work = 0;
    for (const auto& worker : workers) work += worker->try_turn();
    if (finished()) return true;
    const Nanos time = now();
    if (time >= deadline) return false;
    if (work > 0 || idle_since == 0) idle_since = time;
    if (work > 0 || time - idle_since < settings_.spin) {
      refused = false;
    } else {
      refused = !sleep_on(workers, std::min(deadline, time + nap), refused ? kBusyPause : 0);
    }
  }
}

bool WorkerPool::drive_all(const std::function<bool()>& finished, Nanos deadline) {
  return drive(workers_, finished, deadline, kCallerNap);
}

unsigned WorkerPool::progress() {
  unsigned work = 0;
  for (const auto& worker : workers_) {
    const unsigned done = worker->try_turn();
    // The worker's own thread may be asleep, and not know of the timers that this turn set.
    if (done > 0 && !settings_.manual && worker->inbox().rouse()) worker->ucx().wake();
    work += done;
  }
  return work;
}

void WorkerPool::check_may_wait() {
  if (!Worker::in_turn()) return;
  throw Failure(CONVENE_ERR_INVALID, "a callback, a hook or an inline handler must not wait");
}

bool WorkerPool::wait(Completion& completion, Nanos deadline) {
  if (completion.done()) return true;
  if (Worker::in_turn() && deadline <= now()) return false;
  check_may_wait();
  if (!settings_.manual) return completion.sleep_until(deadline);
  return drive_all([&] { return completion.done(); }, deadline);
}

void WorkerPool::submit(const OperationPtr& op) {
  Worker& worker = worker_for(op->peer);
  Inbox& inbox = worker.inbox();
  if (!inbox.try_reserve()) {
    // Long enough for the operations of a lost peer to fail and make room.
    const Nanos deadline = std::min(op->deadline, now() + 2 * settings_.silence);
    const bool reserved =
        !Worker::in_turn() &&
        (settings_.manual ? drive_all([&] { return inbox.try_reserve(); }, deadline)
                          : inbox.reserve(deadline));
    if (!reserved) {
      throw Failure(CONVENE_ERR_BUSY, "{} operations are unfinished, which is the queue's depth",
                    settings_.queue_depth);
    }
  }
  op->pool = this;
  worker.submit(op);
}

void WorkerPool::run(Worker& worker, const std::function<void()>& task) {
  check_may_wait();
  auto completion = std::make_shared<Completion>();
  std::optional<Failure> failure;
  worker.post([&, completion] {
    try {
      task();
    } catch (...) {
      failure = current_failure();
    }
    completion->complete();
  });
  wait(*completion);
  if (failure) throw Failure(*failure);
}

void WorkerPool::post_to_links(const std::function<void(Link&)>& visit) {
  for (const auto& owned : workers_) {
    owned->post([worker = owned.get(), visit] {
      for (const auto& link : worker->links()) link->guarded([&] { visit(*link); });
    });
  }
}

void WorkerPool::run_on_links(const std::function<OperationPtr(Link&)>& make) {
  std::vector<OperationPtr> started;
  for (const auto& worker : workers_) {
    run(*worker, [&] {
      for (const auto& link : worker->links()) {
        const OperationPtr op = link->was_opened() ? make(*link) : nullptr;
        if (op != nullptr) link->start(started.emplace_back(op));
      }
    });
  }
  for (const OperationPtr& op : started) wait(*op);
}

void WorkerPool::when_all(std::function<bool(Worker&)> condition,
                          std::shared_ptr<Completion> completion) {
  auto left = std::make_shared<std::atomic<size_t>>(workers_.size());
  const auto count_down = [left, completion] {
    if (--*left == 0) completion->complete();
  };
  for (const auto& owned : workers_) {
    owned->post([worker = owned.get(), condition, count_down] {
      worker->when([=] { return condition(*worker); }, count_down);
    });
  }
}

}  // namespace convene::fabric
