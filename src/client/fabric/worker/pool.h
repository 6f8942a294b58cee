#pragma once

#include "client/fabric/worker/worker.h"

namespace convene::fabric {

// A fabric's workers, the threads that drive them, and the ways to wait for them. Thread-safe.
class WorkerPool {
 public:
  explicit WorkerPool(Core& core);
  ~WorkerPool();

  size_t size() const { return workers_.size(); }
  Worker& operator[](size_t index) { return *workers_[index]; }
  Worker& worker_for(convene_peer_t peer) { return *workers_[peer % workers_.size()]; }

  void start_threads();
  // Queues the operation, after waiting for room.
  void submit(const OperationPtr& op);
  unsigned progress();
  // False if the deadline came first.
  bool wait(Completion& completion, Nanos deadline = kNever);
  // Throws where waiting would deadlock.
  static void check_may_wait();

  // Runs `task` in a turn of the worker, and passes on what it throws.
  void run(Worker& worker, const std::function<void()>& task);
  // Has each link visited in a turn of its worker, without waiting for that.
  void post_to_links(const std::function<void(Link&)>& visit);
  // Starts the operations that `make` gives for links that are or were open, and waits for them,
  // however they end.
  void run_on_links(const std::function<OperationPtr(Link&)>& make);
  // Completes `completion` once `condition` has held in each worker.
  void when_all(std::function<bool(Worker&)> condition, std::shared_ptr<Completion> completion);

 private:
  using Workers = std::span<const std::unique_ptr<Worker>>;

  bool drive(Workers workers, const std::function<bool()>& finished, Nanos deadline, Nanos nap);
  bool drive_all(const std::function<bool()>& finished, Nanos deadline);

  const Settings& settings_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::thread> threads_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace convene::fabric
