#pragma once

#include "client/traffic/plan.h"

namespace convene::traffic {

// What the leader knows of its followers, by their numbers.
struct Roster {
  struct Entry {
    std::string name;
    std::string host;
    std::vector<std::string> rdma_devices;
    std::string loss;  // why it is gone, as in "never joined"; empty while it takes part
  };

  std::vector<Entry> followers;
  bool complete = true;  // false if the run was cut short

  std::string name(Follower follower) const {
    return follower == kAnyFollower ? "*" : followers[follower].name;
  }
  bool is_lost(Follower follower) const { return !followers[follower].loss.empty(); }
  std::vector<Follower> present() const { return those(false); }
  std::vector<Follower> lost() const { return those(true); }

 private:
  std::vector<Follower> those(bool that_are_lost) const {
    std::vector<Follower> chosen;
    for (Follower follower = 0; follower < followers.size(); ++follower) {
      if (is_lost(follower) == that_are_lost) chosen.push_back(follower);
    }
    return chosen;
  }
};

}  // namespace convene::traffic
