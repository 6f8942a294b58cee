#pragma once

#include "daemon/core/context.h"

namespace convene::core {

// libpmix gathers one host's ranks by itself, so no daemon sees them wait for each other in a
// fence. This tells from how they join, finalize and exit that one of them was missed there.
class HiddenWaits {
 public:
  explicit HiddenWaits(Context& context) : context_(context) {}

  // Call when a rank of this host has joined or exited.
  void on_change(const Job& job);
  Millis next_deadline() const { return looks_due_.next(); }
  void on_deadline();

 private:
  void look_for_unfinalized(const Job& job);
  void look_for_further_programs(const Job& job);
  void report(const Job& job, Rank missed, const RankSet& waiting, const char* where);

  Context& context_;
  Agenda<JobNumber> looks_due_;
};

}  // namespace convene::core
