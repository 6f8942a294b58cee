#pragma once

#include <atomic>
#include <condition_variable>
#include <convene/fabric.hpp>
#include <map>
#include <optional>

#include "client/traffic/load.h"
#include "client/traffic/survey.h"

namespace convene::traffic {

// A follower's end of the fabric. It serves its peers at all times, and drives one load at a time.
class Station {
 public:
  // What a load has come to since it was last asked.
  struct News {
    std::vector<FlowTally> tallies;
    std::map<Follower, std::string> errors;  // by target
  };

  Station(Client& client, const Access& access);

  // Once, before any traffic. It may take many seconds.
  void allocate(std::uint64_t largest_size);

  // Makes the endpoint and fetches the key, so that no measurement pays for them. Gives a reading
  // that has only the path. Throws if the peer does not answer.
  Reading connect(Follower peer);
  // Returns when the load has finished, or soon after `halted` is set.
  void drive(const std::vector<Flow>& flows, const Workload& workload,
             const std::atomic<bool>& halted);
  // Any thread may ask, even while a load runs.
  News take_news();
  // How many bytes of the peer's region differ from what a put writes. It is wiped for the next.
  std::uint64_t count_wrong_bytes(Follower peer);

 private:
  using Lock = std::unique_lock<std::mutex>;

  void serve();
  void pump(Lock& lock);
  Completion start(const Load::Operation& operation);
  void on_finished(const Load::Operation& operation, int status, std::string_view error);
  void pause(Lock& lock);
  void cancel(Lock& lock, const std::vector<Flow>& flows);
  Nanos clock() const;

  const Follower self_;
  const Access access_;
  std::string payload_;
  char* region_ = nullptr;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Load> load_;
  std::uint64_t size_ = 0;
  std::chrono::steady_clock::time_point began_;
  Nanos last_activity_ = 0;
  Nanos wake_at_ = 0;
  bool pumping_ = false;
  bool canceled_ = false;
  std::map<Follower, std::string> errors_;

  Fabric fabric_;  // last, so that its threads end before the rest does
};

}  // namespace convene::traffic
