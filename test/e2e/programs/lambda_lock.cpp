// A lambda on a thread waits for a lock that is never released, beside a pool with nothing to do.
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

namespace solver {
void step(std::mutex& taken) {
  std::mutex mutex;
  std::condition_variable has_work;
  std::thread idle([&] {
    std::unique_lock lock(mutex);
    has_work.wait(lock, [] { return false; });
  });
  std::thread([&] { taken.lock(); }).join();
}
}  // namespace solver

int main() {
  std::mutex taken;
  taken.lock();
  puts("ready");
  fflush(stdout);
  solver::step(taken);
}
