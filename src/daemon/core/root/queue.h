// The order in which runs get slots. They go in the order in which they came, and a small job does
// not overtake a large one. But an array steps to the back after every so many jobs, so that a
// sweep of 100,000 does not shut out whatever is submitted after it.
#pragma once

#include <map>
#include <optional>

#include "common/base/ids.h"

namespace convene::core {

class Queue {
 public:
  // Neither moves a run that is in the queue already.
  void push_back(JobNumber run) { insert(run, ++last_); }
  void push_front(JobNumber run) { insert(run, --first_); }

  void remove(JobNumber run) {
    if (auto entry = places_.extract(run)) order_.erase(entry.mapped().turn);
  }

  // The run has started one job, and has more.
  void count_start(JobNumber run) {
    constexpr std::uint32_t kStartsPerTurn = 64;
    if (++places_.at(run).starts < kStartsPerTurn) return;
    remove(run);
    push_back(run);
  }

  std::optional<JobNumber> front() const {
    return order_.empty() ? std::nullopt : std::optional(order_.begin()->second);
  }
  // 0 for a run that is not in the queue.
  std::uint32_t count_ahead_of(JobNumber run) const {
    const auto place = places_.find(run);
    return place != places_.end() ? std::distance(order_.begin(), order_.find(place->second.turn))
                                  : 0;
  }
  // By turn.
  const std::map<std::int64_t, JobNumber>& order() const { return order_; }

 private:
  struct Place {
    std::int64_t turn;
    std::uint32_t starts = 0;
  };

  void insert(JobNumber run, std::int64_t turn) {
    if (places_.try_emplace(run, Place{turn}).second) order_[turn] = run;
  }

  std::map<std::int64_t, JobNumber> order_;
  std::map<JobNumber, Place> places_;
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
};

}  // namespace convene::core
